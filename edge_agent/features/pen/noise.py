"""Refuse a path that no hand could have drawn. Two such paths look alike to a matcher."""

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.pen.path import USUAL_STEPS, Path
from edge_agent.features.pen.second_finger import jumps_in
from edge_agent.signatures.pen import PenSignature

LEAP = 0.5
"""A step along one axis of more than this, in the points' deviations along it."""
MOST_LEAPS = 100
MOST_LEAPS_BOTH_WAYS = 40
"""A signature that was cut down to its corners is all leaps, but has only so many corners."""
MOST_SWINGS = 30.0
"""Leaps in a second that undo the one before. A hand manages about half as many."""
LEAST_TIES = 3

_TEXT = bytes([9, 10, 13, *range(32, 127)])
_IMPOSSIBLE = "no hand could have drawn this path"


def refuse_misread(signature: PenSignature) -> None:
    """What shows in 16-bit numbers that were made from the wrong bytes."""
    xy = signature.xy
    if not 0x900 <= (top := xy.max()) <= 0xFFFF or xy.min() < 0:
        return
    if np.count_nonzero((words := xy.astype("<u2")) != xy):
        return
    if not words.tobytes().strip(_TEXT):
        raise signature.refusal(f"{_IMPOSSIBLE}: it is text that was read as binary numbers")
    if top < 0xC000:
        return
    # A pen's low bytes take every value. Where they hardly move, they are its high bytes.
    if 0 < np.ptp(words & 0xFF, axis=0).max() < 0x40:
        raise signature.refusal(
            f"{_IMPOSSIBLE}: its numbers were read in the wrong byte order, or a byte out of step"
        )
    if np.ptp(xy, axis=0).min() > 0xC000 and (_leaps(signature) != 0).mean(axis=1).min() > 0.5:
        raise signature.refusal(f"{_IMPOSSIBLE}: its points are random bytes")


def refuse_tied(path: Path) -> None:
    """A pad's mark for a pen lift, read as a point. After a second finger the line goes on."""
    if np.count_nonzero(jumps := jumps_in(path)) < LEAST_TIES:
        return
    ends = np.flatnonzero(np.append(jumps, False) | np.append(False, jumps))
    places, counts = np.unique(path.points[ends], return_counts=True)
    visits = ends[path.points[ends] == places[counts.argmax()]]
    # Each visit's neighbours, with NaN beyond the ends of its stroke.
    before = np.where(np.isin(visits, path.firsts), np.nan, path.points[visits - 1])
    after = np.where(np.isin(visits, path.lasts), np.nan, np.roll(path.points, -1)[visits])
    resumed = np.abs(after - before) <= USUAL_STEPS * path.usual_step
    alone = (before != path.points[visits]) & (after != path.points[visits])
    if np.count_nonzero(alone & ~resumed) >= max(LEAST_TIES, len(path.firsts) - 1, len(visits) / 2):
        x, y = path.signature.xy[visits[0]]
        raise path.signature.refusal(
            f"{_IMPOSSIBLE}: its strokes are all tied to the point {x:g},{y:g}; "
            "is that the pad's mark for a pen lift?"
        )


def refuse_noise(signature: PenSignature) -> None:
    waits = None
    if signature.time is not None:
        waits = (signature.time[1:] - signature.time[:-1])[~signature.starts[1:]]
        back = np.count_nonzero(waits < 0)
        if back > max(0.1 * len(waits), 3) and waits.max() > 0:
            raise signature.refusal(
                f"{_IMPOSSIBLE}: its time runs back and forth; are the columns in another order?"
            )
    if np.count_nonzero(leaps := _leaps(signature)) < MOST_SWINGS:
        return
    steps, seconds = leaps.shape[1], 0 if waits is None else np.abs(waits).sum() / 1000
    fewer, more = sorted(np.count_nonzero(leaps, axis=1))
    swings = np.count_nonzero(leaps[:, 1:] * leaps[:, :-1] < 0, axis=1).max()
    if (
        more > max(MOST_LEAPS, 0.25 * steps)
        or fewer > max(MOST_LEAPS_BOTH_WAYS, 0.15 * steps)
        # A clock in the wrong unit has a refusal of its own.
        or (seconds * 1000 >= 3 * steps and swings > max(MOST_SWINGS * seconds, 0.2 * steps))
    ):
        raise signature.refusal(
            f"{_IMPOSSIBLE}: {more} of its {steps} steps leap about like noise; "
            "check the format, and the order of the rows and columns"
        )


def _leaps(signature: PenSignature) -> Floats:
    """(2, steps), with 0 for a pen lift and for what is no leap."""
    xy = signature.xy.T.copy()
    xy -= xy.sum(axis=1, keepdims=True) / xy.shape[1]
    steps = xy[:, 1:] - xy[:, :-1]
    least = np.vecdot(xy, xy)[:, None] * (LEAP**2 / xy.shape[1])
    leaps: Floats = steps * ((np.square(steps) > least) & ~signature.starts[1:])
    return leaps
