"""Draw pen strokes as ink, as a terminal that returns only a picture would."""

import cv2
import numpy as np

from edge_agent.signatures.image import PAPER, ImageSignature, Ink
from edge_agent.signatures.pen import PenSignature

DIAGONAL = 560
PEN_WIDTH = 3
_FRACTION_BITS = 4


def render(signature: PenSignature) -> ImageSignature:
    xy = signature.upright
    xy = (xy - xy.min(axis=0)) * (DIAGONAL / max(np.hypot(*np.ptp(xy, axis=0)), 1e-9)) + PEN_WIDTH
    width, height = np.ceil(xy.max(axis=0)).astype(int) + PEN_WIDTH + 1
    pixels = np.full((height, width), PAPER, np.uint8)
    points = np.rint(xy * 2**_FRACTION_BITS).astype(np.int32)
    strokes = np.split(points, np.flatnonzero(signature.starts)[1:])
    cv2.polylines(pixels, strokes, False, 0, PEN_WIDTH, shift=_FRACTION_BITS)
    return ImageSignature(Ink.pack(pixels), "rendered", signature.name, signature.fingerprint)
