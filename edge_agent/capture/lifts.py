"""Pen lifts that a file writes as points: 0,0 or -1,-1, or the largest number that fits."""

from dataclasses import replace

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats, Ints
from edge_agent.signatures.pen import PenSignature

MARKS = frozenset({0, -1 - 1j, 65535 + 65535j, 65535j, 65535, 32767 + 32767j})
JUMP = 3  # times the steps around it


def lift_marks(xy: Floats) -> Bools:
    """The points that stand for a lift. The pen may pass through 0,0, but never jumps to it."""
    points, lifted = _complex(xy), np.zeros(len(xy), bool)
    for mark in MARKS.intersection(points.tolist()):
        marked = points == mark
        if len(ink := points[~marked & ~lifted]) > 2:
            following = np.cumsum(~marked & ~lifted)[marked]
            before, after = (following - 1).clip(0), following.clip(max=len(ink) - 1)
            away = np.minimum(np.abs(ink[before] - mark), np.abs(ink[after] - mark))
            if (away > JUMP * _pace(ink, before, after)).any():
                lifted |= marked
    return lifted


def are_jumps(xy: Floats, starts: Bools) -> bool:
    """Whether the pen jumps at half of these starts or more, as it does between strokes."""
    points, after = _complex(xy), np.flatnonzero(starts[1:]) + 1
    if not len(after):
        return False
    away = np.abs(points[after] - points[after - 1])
    return bool(np.mean(away > JUMP * _pace(points, after - 1, after)) >= 0.5)


def _complex(xy: Floats) -> Complexes:
    return np.ascontiguousarray(xy, float).view(complex)[:, 0]


def _pace(points: Complexes, before: Ints, after: Ints) -> Floats:
    """The longest of the step into `before`, the step out of `after`, and the usual step."""
    steps = np.abs(np.diff(points, prepend=points[0], append=points[-1]))
    usual = np.median(steps[steps > 0]) if steps.any() else 0
    return np.asarray(np.maximum(np.maximum(steps[before], steps[after + 1]), usual))


def after_lifts(lifted: Bools) -> Bools:
    return np.concatenate([[False], lifted])[:-1]


def without_lift_marks(signature: PenSignature) -> PenSignature:
    """The signature with a lift in place of each mark."""
    if not (lifted := lift_marks(signature.xy)).any():
        return signature
    time, pressure, keep = signature.time, signature.pressure, ~lifted
    return replace(
        signature,
        xy=signature.xy[keep],
        starts=(signature.starts | after_lifts(lifted))[keep],
        time=None if time is None else time[keep],
        pressure=None if pressure is None else pressure[keep],
    )
