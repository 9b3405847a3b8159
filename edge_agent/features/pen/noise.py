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

_TEXT = np.isin(np.arange(256), [9, 10, 13, *range(32, 127)])
_IMPOSSIBLE = "no hand could have drawn this path"


def refuse_misread(signature: PenSignature) -> None:
    """What shows in 16-bit numbers that were made from the wrong bytes."""
    xy = signature.xy
    if not 0x900 <= xy.max() <= 0xFFFF or xy.min() < 0 or ((words := xy.astype("<u2")) != xy).any():
        return
    if _TEXT[words.view(np.uint8)].all():
        raise signature.refusal(f"{_IMPOSSIBLE}: it is text that was read as binary numbers")
    if xy.max() < 0xC000:
        return
    down = ~signature.starts[1:]
    if _longest_step(words.byteswap().astype(float), down) < 0.5 * _longest_step(xy, down):
        raise signature.refusal(f"{_IMPOSSIBLE}: its numbers were read in the wrong byte order")
    if np.ptp(xy, axis=0).min() > 0xC000 and (_leaps(signature) != 0).mean(axis=0).min() > 0.5:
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
    leaps, seconds = _leaps(signature), np.inf
    if signature.time is not None and signature.has_time:
        waits = (signature.time[1:] - signature.time[:-1])[~signature.starts[1:]]
        if np.count_nonzero(waits < 0) > max(0.1 * len(waits), 3):
            raise signature.refusal(
                f"{_IMPOSSIBLE}: its time runs back and forth; are the columns in another order?"
            )
        seconds = np.abs(waits).sum() / 1000
    if np.count_nonzero(leaps) < MOST_SWINGS:
        return
    fewer, more = sorted(np.count_nonzero(leaps, axis=0))
    swings = np.count_nonzero(leaps[1:] * leaps[:-1] < 0, axis=0).max()
    if (
        more > max(MOST_LEAPS, 0.25 * len(leaps))
        or fewer > max(MOST_LEAPS_BOTH_WAYS, 0.15 * len(leaps))
        or swings > max(MOST_SWINGS * seconds, 0.2 * len(leaps))
    ):
        raise signature.refusal(
            f"{_IMPOSSIBLE}: {more} of its {len(leaps)} steps leap about like noise; "
            "check the format, and the order of the rows and columns"
        )


def _leaps(signature: PenSignature) -> Floats:
    """(steps, 2) within the strokes, and 0 for what is no leap."""
    xy = np.ascontiguousarray(signature.xy.T)
    steps = (xy[:, 1:] - xy[:, :-1]).compress(~signature.starts[1:], axis=1)
    leaps: Floats = steps * (np.abs(steps) > LEAP * xy.std(axis=1, keepdims=True))
    return leaps.T


def _longest_step(xy: Floats, down: np.ndarray) -> float:
    """As a share of the range along its axis."""
    return float((np.abs(np.diff(xy, axis=0))[down] / (np.ptp(xy, axis=0) + 1)).max(initial=0))
