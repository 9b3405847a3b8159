"""Tell from its points whether a pad with no timestamps sampled on a clock."""

import numpy as np

from edge_agent.arrays import Bools, Complexes

LEAST_BENDS = 8
LEAST_SURGE = 0.11
"""How far the steps rise above their stroke's mean, as a share of it. Pixels alone give 0.09."""
FLAT = 0.3
"""A point that lies this much nearer to its neighbours' chord than most adds nothing to the ink."""
LEAST_FLAT = 0.05
"""The share of such points. A clock gives about a fifth, and a simplifier takes them all out."""


def on_a_clock(points: Complexes, starts: Bools) -> bool:
    """False for a path that was evenly spaced, or cut down to the points that give its shape."""
    steps = points[1:] - points[:-1]
    kept = (steps != 0) | starts[1:]
    steps, lifts = steps[kept], starts[1:][kept]
    inside = ~(lifts[1:] | lifts[:-1])
    if np.count_nonzero(inside) < LEAST_BENDS:
        return False
    before, after, strokes = steps[:-1][inside], steps[1:][inside], lifts.cumsum()[1:][inside]
    lengths = np.abs(before) + np.abs(after)
    means = np.bincount(strokes, lengths)[strokes] / np.bincount(strokes)[strokes]
    surge = np.sqrt(np.square(np.maximum(lengths / means - 1, 0)).mean())
    turns = before * after.conj()
    # Where the pen turns back, the point lies beyond the chord, by about the shorter step.
    offsets = np.where(turns.real < 0, np.abs(turns), np.abs(turns.imag)) / lengths
    flat = offsets <= FLAT * np.sort(offsets)[len(offsets) // 2]
    return bool(surge >= LEAST_SURGE and flat.mean() >= LEAST_FLAT)
