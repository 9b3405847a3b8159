"""SigNet's preprocessing (Hafemann et al., 2017): one fixed-size picture for a signature."""

import cv2
import numpy as np

from edge_agent.arrays import Floats, Pixels
from edge_agent.signatures.image import PAPER, ImageSignature

CANVAS = (730, 1042)  # CEDAR's
RESIZED = (170, 242)
CROPPED = (150, 220)


def normalise(pixels: Pixels) -> Pixels:
    """Otsu, centring by mass on the canvas, inversion, and resizing. The ink keeps its greys."""
    _, inked = cv2.threshold(pixels, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    moments = cv2.moments(inked)
    x, y = (moments[name] / max(moments["m00"], 1) for name in ("m10", "m01"))
    # The paper's canvas fits its corpus. A larger signature gets a larger one, and is not cut.
    left, top, width, height = cv2.boundingRect(inked)
    reach = np.array([max(y - top, top + height - y), max(x - left, left + width - x)]) + 1
    rows, columns = np.ceil(np.multiply(CANVAS, max(1, *(2 * reach / CANVAS)))).astype(int)
    sheet = np.zeros((rows, columns), np.uint8)
    down, across = int(rows / 2 - y + top), int(columns / 2 - x + left)
    ink = ((PAPER - pixels) * inked)[top : top + height, left : left + width]
    sheet[down : down + height, across : across + width] = ink
    # Halving twice is quick, and leaves too little shrinking for a line to slip between samples.
    quarter = cv2.resize(cv2.resize(sheet, (columns // 2, rows // 2)), (columns // 4, rows // 4))
    return np.asarray(cv2.resize(quarter, RESIZED[::-1], interpolation=cv2.INTER_AREA))


def two_level(signature: ImageSignature) -> Pixels:
    """Normalised, with no grey level left that could tell one scanner or pen from another."""
    return normalise(np.pad((1 - signature.ink.mask()) * np.uint8(PAPER), 1, constant_values=PAPER))


def crop(picture: Pixels, rng: np.random.Generator | None = None) -> Floats:
    """(1, 150, 220) from 0 to 1: the centre, or a random part for training."""
    slack = np.subtract(RESIZED, CROPPED)
    top, left = slack // 2 if rng is None else rng.integers(0, slack + 1)
    return picture[None, top : top + CROPPED[0], left : left + CROPPED[1]].astype(np.float32) / 255
