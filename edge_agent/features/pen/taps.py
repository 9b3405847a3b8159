"""Tell a stray tap or a resting palm from the dot of an i. Lengths are in radii.

A mark is a small stroke. One that lies far from the writing is stray. One that lies on it is
stray only if the pen went out of its way to make it, and the references have none like it.
"""

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.features.pen.path import Path

DOT = 0.08
SMEAR = 0.25
"""The largest extents of a touch that hardly moved, and of one that slid a little."""
FAR = 0.6
"""Further from the line than a writer puts a dot. A larger mark must be further still."""
BESIDE = 0.3
DETOUR = 1.0
"""How far a dot, and a smear, must be from where the pen left off or went on."""
PAUSE_MS = 600.0
SAME_MARK = 0.6

MAX_PAIRS = 1_000_000


def taps(path: Path, known: Floats | None = None) -> Bools:
    """The points of stray marks. `known` are the references' `marks_of`, where there are any."""
    stray = np.zeros(len(path.firsts), bool)
    writing = path.sizes >= min(SMEAR * path.radius, path.sizes.max())
    if writing.all() or not path.radius:
        return path.by_point(stray)
    marks = np.flatnonzero(~writing)
    hops, paused = _apart(path, marks, np.flatnonzero(writing))
    sizes = path.sizes[marks] / path.radius
    odd = np.where(
        sizes < DOT, (hops > BESIDE) | paused, (hops > DETOUR) | paused & (hops > BESIDE)
    )
    if known is not None:
        stray[marks[odd]] = _distances(_described(path)[marks[odd]], known) > SAME_MARK
    elif (hops > BESIDE).any() or odd.any():
        xy = path.points.view(np.float64).reshape(-1, 2) / path.radius
        far = _distances(xy[path.firsts[marks]], xy[path.by_point(writing)]) > FAR + 4 * sizes
        # Writers go back to dot an i, but do not start with it.
        stray[marks] = far & (hops > BESIDE) | odd & (sizes < DOT / 2) & (marks < writing.argmax())
    return path.by_point(stray)


def marks_of(path: Path) -> Floats:
    """Generous, since a writer's dot is a dash on another day."""
    return _described(path)[path.sizes < 2 * SMEAR * path.radius]


def _described(path: Path) -> Floats:
    """(strokes, 3): where each starts, and how much of the ink comes before it."""
    places = (path.points[path.firsts] - path.centre) / path.radius
    ink = np.append(0, path.lengths * path.by_point(path.sizes >= SMEAR * path.radius)[1:]).cumsum()
    return np.column_stack([places.real, places.imag, 3 * ink[path.firsts] / (ink[-1] or 1)])


def _apart(path: Path, marks: np.ndarray, writing: np.ndarray) -> tuple[Floats, Bools]:
    """Each mark's distance from the writing just before or after it, and whether long pauses
    part it from both."""
    following = writing.searchsorted(marks)
    sides = writing[np.minimum(np.maximum([following - 1, following], 0), len(writing) - 1)]
    absent = np.array([following == 0, following == len(writing)])
    ends = path.points[[path.lasts[sides[0]], path.firsts[sides[1]]]]
    hops = np.where(absent, np.inf, np.abs(ends - path.points[path.firsts[marks]])).min(axis=0)
    pauses = np.zeros(len(path.firsts))
    if (time := path.signature.time) is not None:
        pauses[1:] = (np.abs(time[path.firsts[1:]] - time[path.lasts[:-1]]) >= PAUSE_MS).cumsum()
    return hops / path.radius, (absent | (pauses[sides] != pauses[marks])).all(axis=0)


def _distances(places: Floats, others: Floats) -> Floats:
    """To the nearest of the others, which are thinned where comparing all would take long."""
    offsets = places[:, None] - others[:: 1 + len(places) * len(others) // MAX_PAIRS]
    distances: Floats = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets).min(1, initial=np.inf))
    return distances
