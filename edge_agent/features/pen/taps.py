"""Tell a stray tap or a resting palm from the dot of an i. Lengths are in radii.

A mark is a small stroke. One that lies far from the writing is stray. One that lies on it is
stray only if the pen went out of its way to make it, and the references have none like it.
"""

from bisect import bisect

import numpy as np

from edge_agent.arrays import Bools, Floats, Ints
from edge_agent.features.pen.path import Path

DOT = 0.08
SMEAR = 0.25
"""The largest extents of a touch that hardly moved, and of one that slid a little."""
MARKS_SHARE = 0.15
"""Of all strokes' extents. Where small strokes add up to more, they are small letters."""
FAR = 0.6
"""Further from the line than a writer puts a dot. A larger mark must be further still."""
BESIDE = 0.3
DETOUR = 1.0
"""How far a dot, and a smear, must be from where the pen left off or went on."""
PAUSE_MS = 600.0
SAME_MARK = 0.6
MARK_WIDTH = 4

MAX_PAIRS = 1_000_000


def taps(path: Path, known: Floats | None = None) -> Bools:
    """The points of stray marks. `known` are the references' `marks_of`, where there are any."""
    stray = np.zeros(len(path.firsts), bool)
    ranked = np.sort(path.sizes)
    below = ranked.cumsum()
    least = ranked[below.searchsorted(MARKS_SHARE * below[-1])]
    writing = path.sizes >= min(SMEAR * path.radius, least)
    if writing.all() or not path.radius:
        return path.by_point(stray)
    marks, hops, paused = _marks_apart(path, writing)
    if not len(marks):
        return path.by_point(stray)
    sizes, beside = path.sizes[marks] / path.radius, hops <= BESIDE
    odd = (sizes < DOT) | (hops > DETOUR) | paused & ~beside
    if known is None:
        xy = path.points.view(np.float64).reshape(-1, 2) / path.radius
        far = _distances(xy[path.firsts[marks]], xy[path.by_point(writing)]) > FAR + 4 * sizes
        # Writers go back to dot an i, but do not start with it.
        stray[marks] = far & ~beside | (sizes < DOT / 2) & (marks < writing.argmax())
    elif odd.any():
        stray[marks[odd]] = (
            _distances(_described(path)[marks[odd]], known.reshape(-1, MARK_WIDTH)) > SAME_MARK
        )
    return path.by_point(stray)


def marks_of(path: Path) -> Floats:
    """Generous, since a writer's dot is a dash on another day."""
    return _described(path)[path.sizes < 2 * SMEAR * path.radius].ravel()


def _described(path: Path) -> Floats:
    """(strokes, MARK_WIDTH): where each starts, its extent, and how much ink precedes it."""
    places = (path.points[path.firsts] - path.centre) / path.radius
    ink = np.append(0, path.lengths * path.by_point(path.sizes >= SMEAR * path.radius)[1:]).cumsum()
    progress = ink[path.firsts] / (ink[-1] or 1)
    return np.array([places.real, places.imag, 1.5 * path.sizes / path.radius, 3 * progress]).T


def _marks_apart(path: Path, writing: Bools) -> tuple[Ints, Floats, Bools]:
    """The marks that are off the pen's way, or that long pauses part from the writing.

    With each come its distance from the writing just before or after it, and whether it paused.
    """
    begins, ends = path.points[path.firsts].tolist(), path.points[path.lasts].tolist()
    spells = [0] * len(begins)  # how many long pauses precede each stroke
    if (time := path.signature.time) is not None:
        pauses = np.abs(time[path.firsts[1:]] - time[path.lasts[:-1]])
        spells[1:] = (pauses >= PAUSE_MS).cumsum().tolist()
    lines, found = writing.nonzero()[0].tolist(), []
    for mark in (~writing).nonzero()[0].tolist():
        at = bisect(lines, mark)
        sides = lines[max(at - 1, 0) : at + 1]
        hop = min(abs(begins[mark] - (ends if side < mark else begins)[side]) for side in sides)
        paused = all(spells[side] != spells[mark] for side in sides)
        if paused or hop > BESIDE * path.radius:
            found.append((mark, hop / path.radius, paused))
    marks, hops, waited = np.array(found).reshape(-1, 3).T
    return marks.astype(int), hops, waited > 0


def _distances(places: Floats, others: Floats) -> Floats:
    """To the nearest of the others, which are thinned where comparing all would take long."""
    offsets = places[:, None] - others[:: 1 + len(places) * len(others) // MAX_PAIRS]
    distances: Floats = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets).min(1, initial=np.inf))
    return distances
