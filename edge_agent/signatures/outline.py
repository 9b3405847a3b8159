"""Ink as short directed pieces of line, which hardly depend on the pen or the resolution."""

import cv2
import numpy as np

from edge_agent.arrays import Complexes, Pixels
from edge_agent.errors import CaptureError

DIAGONAL = 600
STEP = 3  # pixels along an edge from one piece to the next


def trace_outline(mask: Pixels) -> Complexes:
    """(2, pieces): where each lies, as x + iy, and its direction and length.

    The pieces follow the ink's edges, and are moved in to the middle of the stroke.
    """
    scale = DIAGONAL / np.hypot(*mask.shape)
    size = max(round(mask.shape[1] * scale), 1), max(round(mask.shape[0] * scale), 1)
    method = cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
    # A low cut in shrinking keeps lines that are one pixel wide.
    inked = cv2.resize(mask * np.uint8(255), size, interpolation=method) > 110 * min(scale / 0.7, 1)
    edges, _ = cv2.findContours(
        np.pad(inked, 1).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
    )
    pieces = []
    for edge in edges:
        if len(edge) > 2 * STEP + 1:
            points, at = edge.reshape(-1, 2) @ [1, 1j], np.arange(0, len(edge), STEP)
            pieces.append([points[at], points[(at + STEP) % len(edge)] - points[at - STEP]])
    if not pieces:
        raise CaptureError("the picture holds only specks")
    places, spans = np.concatenate(pieces, axis=1)
    width = 4 * np.count_nonzero(inked) / np.abs(spans).sum()
    places -= 1j * spans / (np.abs(spans) + 1e-9) * (width - 1) / 2
    return np.stack([places, spans / 4]).astype(np.complex64)  # spans overlap, on both edges
