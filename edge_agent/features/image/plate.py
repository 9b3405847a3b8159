"""A signature's ink as a picture of one size, with nothing in it of the paper or the ink's tone."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_agent.arrays import Complexes, Floats, Pixels
from edge_agent.signatures.image import PAPER, Ink

HEIGHT, WIDTH = 192, 384
SHADES = 4
"""A pixel's shade runs from -SHADES, for the signature's palest ink, to SHADES."""
_SHADE_STEP = 0.5  # in deviations of the ink's darkness
# From the middle of the plate to its edge, in deviations of the ink: an even part, and one that
# squeezes far-off strokes into the margin.
_ACROSS, _DOWN = (1.85, 1.15), (2.3, 1.7)
_BLUR = 0.45  # in the plate's pixels: no line may slip between two samples
_ASPECTS = 1.3, 5.0  # within these, a signature is stretched to fill the plate


@dataclass(frozen=True)
class Frame:
    """Where the plate lies on the ink."""

    centre: complex
    tilt: float
    across: float
    down: float
    aspect: float
    """The logarithm of the ink's spread along its main axis, over that across it."""

    @property
    def pose(self) -> Floats:
        """What the plate no longer shows."""
        return np.array([2 * (self.aspect - 1), 3 * self.tilt], np.float32)

    def offsets(self, x: Floats, y: Floats) -> tuple[Complexes, Complexes]:
        """From places on the plate, from -1 to 1. The sum of the two is the place on the ink."""
        turn = np.exp(1j * self.tilt)
        along = self.across * (_ACROSS[0] * x + _ACROSS[1] * x**7)
        down = self.down * (_DOWN[0] * y + _DOWN[1] * y**7)
        return self.centre + turn * along, 1j * turn * down


def frame_of(mask: Pixels) -> Frame:
    """Centred on the ink, and level, as far as the signature has a clear main axis."""
    moments = cv2.moments(mask)
    names = "m10", "m01", "mu20", "mu11", "mu02"
    x, y, xx, xy, yy = (moments[name] / moments["m00"] for name in names)
    moment, elongation = xx + yy + 1, complex(xx - yy, 2 * xy)
    axis = np.angle(elongation) / 2
    clear = np.clip((abs(elongation) / moment - 0.3) / 0.4, 0, 1)
    tilt = float(axis * clear * np.clip((1.4 - abs(axis)) / 0.4, 0, 1))
    excess = (elongation * np.exp(-2j * tilt)).real
    across, down = ((moment + excess) / 2) ** 0.5, ((moment - excess) / 2) ** 0.5
    filled = max(across, _ASPECTS[0] * down), max(down, across / _ASPECTS[1])
    return Frame(complex(x, y), tilt, *filled, float(np.log(across / down)))


def plate_of(ink: Ink) -> tuple[Pixels, Frame]:
    """(2, HEIGHT, WIDTH): how much of each pixel is inked, and that times its shade."""
    mask = ink.mask()
    frame, shades = frame_of(mask), np.zeros_like(mask)
    shades[mask.view(bool)] = _shades(np.frombuffer(ink.greys, np.uint8))
    # How many of the ink's pixels one of the plate's spans, along the ink's own axes.
    along, down = 2 * _ACROSS[0] * frame.across / WIDTH, 2 * _DOWN[0] * frame.down / HEIGHT
    cos, sin = np.cos(frame.tilt), np.sin(frame.tilt)
    spans = np.hypot([cos * along, sin * along], [sin * down, cos * down])
    shrink = 1 / max(int(spans.min()), 1)
    blur = _BLUR * np.sqrt(np.maximum((spans * shrink) ** 2 - 1, 0.01))
    columns, rows = frame.offsets(*(np.arange(1 - n, n, 2) / n for n in (WIDTH, HEIGHT)))
    columns, rows = (columns + 0.5 + 0.5j) * shrink - (0.5 + 0.5j), rows * shrink
    x, y = (f(rows).astype("f")[:, None] + f(columns).astype("f") for f in (np.real, np.imag))

    def sampled(plane: Pixels) -> Pixels:
        small = cv2.resize(plane, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        soft = cv2.GaussianBlur(small, (0, 0), blur[0], None, blur[1], cv2.BORDER_CONSTANT)
        return np.asarray(cv2.remap(soft, x, y, cv2.INTER_LINEAR))

    return np.stack([sampled(mask * np.uint8(PAPER)), sampled(shades)]), frame


def _shades(greys: Pixels) -> Pixels:
    """Each pixel's darkness beside the rest of this ink, from 0 to 255. A fast stroke pales."""
    darkness = PAPER - greys.astype(np.float32)
    mean = darkness.mean()
    # Ink of nearly one tone has no shades, only noise.
    steps = (darkness - mean) / (_SHADE_STEP * np.hypot(darkness.std(), 0.1 * mean))
    levels = np.rint(steps).clip(-SHADES, SHADES) + SHADES
    return np.asarray(levels * (PAPER / (2 * SHADES)), np.uint8)
