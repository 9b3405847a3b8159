"""The Duplicator (Diaz et al., 2017), as Maruyama et al. (2021) describe it."""

from dataclasses import replace

import cv2
import numpy as np

from edge_agent.arrays import Floats, Pixels
from edge_agent.augment.augmenters import Ranges
from edge_agent.signatures.image import PAPER, ImageSignature, Ink

ON_FEATURES = False
LIMITS: Ranges = {"amplitude": (10.0, 100.0), "period": (0.0, 1.0), "phase": (0.0, 1.0)}
"""The paper's alpha A, P and S. The warp's size is the signature's over `amplitude`."""
DEFAULTS: Ranges = {"amplitude": (5.0, 30.0), "period": (0.5, 1.0), "phase": (0.0, 1.0)}

_SIZE_CLASSES = (0.33, 0.67)  # a piece's share of the ink
_SHIFT_SHAPE = -0.5
_SHIFT_SCALES = np.array([[20, 8], [28, 9.6], [36, 12]])  # x and y, for each class, at 600 dpi
_SHIFT_LOCATIONS = _SHIFT_SCALES * [2, 1]
_DIAGONAL_AT_600_DPI = 1200  # of a usual signature: pictures do not say their resolution
_BLENDING = 0.8
_INCLINATION = (-0.19, 3.28, -1.30)  # degrees


def duplicate(original: ImageSignature, ranges: Ranges, rng: np.random.Generator) -> ImageSignature:
    darkness = PAPER - original.ink.pixels()
    # Interpolation leaves a pale fringe, and every pixel that is not paper counts as ink.
    faintest = 0.4 * (PAPER - np.frombuffer(original.ink.greys, np.uint8).mean())

    def tidy(changed: Pixels) -> Pixels:
        changed = np.asarray(cv2.threshold(changed, faintest, 0, cv2.THRESH_TOZERO)[1])
        left, top, width, height = cv2.boundingRect(changed)
        return changed[top : top + height, left : left + width] if width else darkness

    darkness = tidy(_warp(darkness, ranges, rng))
    darkness = tidy(_incline(_displace(darkness, rng), rng))
    return replace(original, picture=Ink.pack(PAPER - darkness), drawn_from="")


def _warp(darkness: Pixels, ranges: Ranges, rng: np.random.Generator) -> Pixels:
    def source(size: int) -> Floats:
        amplitude, period, phase = (rng.uniform(*ranges[name]) for name in LIMITS)
        reach = size / amplitude
        at = np.arange(-np.ceil(reach), size + np.ceil(reach), dtype=np.float32)
        return (at + reach * np.sin(2 * np.pi * (period * at / size + phase))).astype(np.float32)

    xs, ys = np.meshgrid(source(darkness.shape[1]), source(darkness.shape[0]))
    return np.asarray(cv2.remap(darkness, xs, ys, cv2.INTER_LINEAR))


def _displace(darkness: Pixels, rng: np.random.Generator) -> Pixels:
    """Move each unconnected stroke by itself. Where two now overlap, their ink adds up."""
    count, labels = cv2.connectedComponents(darkness)
    inked = np.flatnonzero(darkness != 0)
    piece, values = labels.ravel()[inked], darkness.ravel()[inked]
    classes = np.digitize(np.bincount(piece, minlength=count) / len(piece), _SIZE_CLASSES)
    shifts = _extreme_value(rng, _SHIFT_SHAPE, _SHIFT_SCALES[classes], _SHIFT_LOCATIONS[classes])
    shifts = np.rint(shifts * np.hypot(*darkness.shape) / _DIAGONAL_AT_600_DPI).astype(int)
    ys, xs = np.divmod(inked, darkness.shape[1]) + shifts[piece].T[::-1]
    moved = np.zeros((np.ptp(ys) + 1, np.ptp(xs) + 1), np.uint8)
    places, which = np.unique((ys - ys.min()) * moved.shape[1] + xs - xs.min(), return_inverse=True)
    total = np.bincount(which, values)
    moved.ravel()[places] = np.minimum(
        np.where(np.bincount(which) > 1, _BLENDING * total, total), 255
    )
    return moved


def _incline(darkness: Pixels, rng: np.random.Generator) -> Pixels:
    degrees = float(_extreme_value(rng, _INCLINATION[0], *map(np.array, _INCLINATION[1:])))
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    height, width = darkness.shape
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn[:, :2].T
    turn[:, 2] = -corners.min(axis=0)
    return np.asarray(
        cv2.warpAffine(darkness, turn, np.ceil(np.ptp(corners, axis=0)).astype(int).tolist())
    )


def _extreme_value(
    rng: np.random.Generator, shape: float, scale: Floats, location: Floats
) -> Floats:
    """Draws from the generalised extreme value distribution."""
    draws: Floats = location + scale * (rng.exponential(size=scale.shape) ** -shape - 1) / shape
    return draws
