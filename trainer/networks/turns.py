"""Make a new writer from a picture's features, without describing its ink again.

The features are read on rings and in directions that a mirror or a quarter turn only reorders.
"""

from functools import cache

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.features.image import descriptors, quality

Turn = tuple[complex, complex]
"""Where a step to the right, and a step down, then point."""

MIRRORS: dict[Turn, float] = {(1, 1j): 0.49, (-1, 1j): 0.21, (1, -1j): 0.21, (-1, -1j): 0.09}
"""With their odds."""
SIDEWAYS: list[Turn] = [(down, right) for right, down in MIRRORS]


def turned(features: Floats, turn: Turn) -> Floats:
    """(CHANNELS, points). Turned sideways, the points keep their places, and only look turned."""
    order, signs = _reordering(turn)
    result: Floats = features[order] * signs[:, None]
    return result


@cache
def _reordering(turn: Turn) -> tuple[Ints, Floats]:
    right, down = turn

    def sources(steps: Complexes, power: int = 1) -> Ints:
        """For each step, the one that the turn takes there. Squares ignore a line's direction."""
        moved = steps.real * right + steps.imag * down
        return np.asarray(np.abs(moved[:, None] ** power - steps**power).argmin(axis=0))

    count = descriptors.ORIENTATIONS
    readings = np.concatenate([offsets for offsets, _ in descriptors.RINGS])
    lines = sources(np.exp(1j * np.pi * np.arange(count) / count), 2)
    looks = (count * sources(readings)[:, None] + lines).ravel()
    order = np.append(looks, np.arange(len(looks), descriptors.CHANNELS))
    signs = np.ones(descriptors.CHANNELS, np.float32)
    across, along = (descriptors.SHAPE_CHANNELS + at for at in quality.SLOPES)
    if right.real:
        signs[across], signs[along] = right.real, down.imag
        signs[descriptors.WHOLE.start + 1] = right.real * down.imag  # the tilt
        end = descriptors.SHAPE_CHANNELS
        signs[end - 3 : end] = right.real, right.real, down.imag  # the sines of the place
    else:
        order[across], order[along] = along, across
        signs[across], signs[along] = down.real, right.imag
    return order, signs
