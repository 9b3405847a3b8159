"""Line quality: a fast stroke tapers and pales, and a drawn one does not.

Width and darkness count only beside the signature's own, or they would give away a forger's pen.
"""

import math
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.signatures.image import PAPER, Ink
from edge_agent.signatures.outline import DIAGONAL

CHANNELS = 23
SLOPES = np.array([[8, 9, 16, 17], [10, 11, 18, 19]])
"""The channels that say how the line changes to the right, and downwards."""
# Which of width and darkness each channel follows, and its value for a line that never changes.
_FOLLOWS = np.append(np.tile([0, 1], 10), [0, 0, 1])
_LEVEL = np.array([0, 0, -1, -1, *[0, 0, -1, -1, 0, 0, 0, 0] * 2, -2.4, 0, 0], np.float32)[:, None]
_ACROSS = np.linspace(-1.2, 1.2, 9)  # where a line is read, in its usual widths
_NEAR, _FAR = 0.2, 0.55  # in the units of the points

_known: WeakKeyDictionary[Ink, Floats] = WeakKeyDictionary()


def line_quality(ink: Ink) -> Floats:
    """(2, pieces): for each piece of the outline, how wide and how dark its line is."""
    if ink not in _known:
        _known[ink] = _measured(ink)
    return _known[ink]


def _measured(ink: Ink) -> Floats:
    scale = math.hypot(ink.height, ink.width) / DIAGONAL
    places, spans = ink.outline
    lengths = np.abs(spans)
    usual = max(len(ink.greys) / (scale * float(lengths.sum())), 1.0)
    middles = (places - (0.5 + 0.5j)) * scale - (0.5 + 0.5j)
    at = middles[:, None] + (1j * usual * spans / (lengths + 1e-9))[:, None] * _ACROSS
    # OpenCV takes no more rows than 32,767, and a picture of noise can have more pieces.
    x, y = (np.resize(part, (-(-at.size // 4096), 4096)).astype("f") for part in (at.real, at.imag))

    def summed(plane: np.ndarray) -> Floats:
        read = cv2.remap(plane, x, y, cv2.INTER_LINEAR).ravel()[: at.size]
        return np.asarray(read.reshape(at.shape).sum(axis=1, dtype="f"))

    cover, darkness = summed(ink.mask() * np.uint8(PAPER)), summed(PAPER - ink.pixels())
    width = np.log(cover + 0.3 * cover.mean() + 1)
    mean = darkness.sum() / (cover.sum() + 1) + 1e-6
    shade = (darkness + 30 * mean) / (cover + 30) / mean - 1
    # Ink of nearly one tone has no shades, only noise.
    return np.stack([4 * (width - np.median(width)), shade / np.hypot(shade.std(), 0.06)])


def around_points(quality: Floats, lengths: Floats, owners: Ints, points: Complexes) -> Floats:
    """(points, CHANNELS): its level, scatter and slope at each point, near it, and further out.

    `owners` says which point each piece belongs to, or is past the last point for none.
    """
    quality = quality.clip(-3, 3)
    terms = np.vstack([np.ones(len(lengths)), quality, quality**2]) * lengths
    sums = np.array([np.bincount(owners, term)[: len(points)] for term in terms], np.float32).T
    x, y = points.real.astype("f")[:, None], points.imag.astype("f")[:, None]
    squares = (x - x.T) ** 2 + (y - y.T) ** 2
    columns = list(_level_and_scatter(sums))
    for reach in (_NEAR, _FAR):
        weights = np.exp(np.maximum(squares * (-0.5 / reach**2), -20))
        near, by_x, by_y = np.hsplit(weights @ np.hstack([sums, sums * x, sums * y]), 3)
        level, scatter = _level_and_scatter(near)
        slopes = [
            (by[:, 1:3] - level * by[:, :1]) / near[:, :1] * (2 / reach) for by in (by_x, by_y)
        ]
        columns += [level, scatter, *slopes]
    whole = 3 * (quality[0].std() - 0.8), *(0.5 * (quality**3).mean(axis=1))
    return np.hstack([*columns, np.tile(whole, (len(points), 1))])


def scaled(channels: Floats, gains: Floats) -> Floats:
    """(CHANNELS, points), much as if width and darkness had varied that many times as much."""
    result: Floats = _LEVEL + (channels - _LEVEL) * gains[_FOLLOWS]
    return result


def _level_and_scatter(sums: Floats) -> tuple[Floats, Floats]:
    level, square = sums[:, 1:3] / sums[:, :1], sums[:, 3:] / sums[:, :1]
    return level, 2 * np.sqrt(np.maximum(square - level**2, 0)) - 1
