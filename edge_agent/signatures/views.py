"""What the finder's networks see: a picture lying on its long side, at a fixed size."""

from typing import NamedTuple

import cv2
import numpy as np

from edge_agent.arrays import Floats, Pixels
from edge_agent.signatures.boxes import Box

CELL = 8  # pixels of the page's view for each of the locator's answers
MARGIN = 0.09  # around a signature's box, as a share of its longer side and of each side


class View(NamedTuple):
    width: int
    height: int
    reach: int
    """Anything dark that is wider than this is a shadow or the desk."""

    def fit(self, pixels: Pixels) -> Pixels:
        """Stretched to the view's size, whatever its shape."""
        height, width = pixels.shape
        turned = height > width
        across, down = (self.height, self.width) if turned else (self.width, self.height)
        while (width, height) != (across, down):  # by halves, so that no thin line is skipped
            width, height = max(-(-width // 2), across), max(-(-height // 2), down)
            pixels = np.asarray(cv2.resize(pixels, (width, height)))
        return np.ascontiguousarray(np.rot90(pixels)) if turned else pixels

    def unfit(self, answer: Floats, shape: tuple[int, ...]) -> Floats:
        """Back in the shape of the picture."""
        upright = np.rot90(answer, -1) if shape[0] > shape[1] else answer
        return np.asarray(cv2.resize(upright, shape[::-1]), np.float32)

    def read(self, pixels: Pixels) -> Floats:
        return self.darkness(pixels) * np.float32(1 / 255)

    def darkness(self, pixels: Pixels) -> Pixels:
        """0 for the paper, in any light."""
        fitted = self.fit(pixels)
        paper = cv2.morphologyEx(fitted, cv2.MORPH_CLOSE, np.ones((self.reach,) * 2, np.uint8))
        return np.asarray(cv2.divide(paper - fitted, np.maximum(paper, 64), scale=255))


GLANCE, PAGE, CLOSE_UP = View(256, 128, 11), View(640, 448, 21), View(448, 224, 21)


def surroundings(box: Box, shape: tuple[int, ...]) -> Box:
    """What the close-up of a signature shows."""
    longer = max(box.width, box.height)
    across, down = (MARGIN * (longer + side) / 2 + 2 for side in (box.width, box.height))
    right, bottom = box.left + box.width, box.top + box.height
    return Box.within(shape, box.left - across, box.top - down, right + across, bottom + down)
