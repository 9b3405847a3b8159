"""Guess how two lines lie on each other from their looks, in whatever order they were drawn.

A part is the whole ink, or what is left when an edge is cut off: one of them is much like a
cropped copy, or like a copy without its added mark. Once a part is made round, an affine copy
differs from it only by a turn or a mirror, and all of those are tried.
"""

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay.affine import UNMOVED, moved, reflected, turned, undone
from edge_agent.guards.replay.line import Line, unit
from edge_agent.guards.replay.ranking import best_guesses, unit_rows, unlikeness

# The shares of the ink cut from the left, the right, the top and the bottom.
_CUTS = np.vstack(
    [np.zeros(4)]
    + [share * np.eye(4)[:2] for share in (0.07, 0.14, 0.22, 0.3, 0.38)]
    + [share * np.eye(4)[2:] for share in (0.06, 0.14)]
    + [share * np.array([1, 1, 0, 0]) for share in (0.07, 0.15)]
)
COUNT = len(_CUTS)
_RINGS = np.array([0.35, 0.8, 1.3], np.float32)[:, None]
_WAVES = np.arange(1, 6)
SIZE = 2 * 3 * len(_RINGS) * len(_WAVES)
_TURNS = np.exp(2j * np.pi * np.arange(48) / 48).astype(np.complex64)
_PHASES = (_TURNS[:, None] ** _WAVES).astype(np.complex64).view(np.float32).T
_MIRRORED = np.array([1, 1, -1], np.float32).repeat(len(_RINGS))[:, None]
_WHOLE_MAPS = np.vstack(
    [_TURNS[:, None].conj() * UNMOVED, reflected(_TURNS[:, None].conj() * UNMOVED)]
)
_HOPEFUL = 6  # of our parts and their mirror images, for each of theirs


def whole(line: Line) -> Floats:
    """The look of one part alone: all of the ink, in the line's own frame."""
    return _looks(line.points[None], line.directions[None], np.ones((1, 1), np.float32))


def describe(
    points: Complexes, directions: Complexes, level: Complexes
) -> tuple[Floats, Complexes]:
    """Each part's look, as (COUNT, SIZE) unit rows, and the map that makes it round."""
    page = turned(level[None], points)[0]
    x, y = np.array([page.real, page.imag]).argsort().argsort() / len(points)
    left, right, top, bottom = _CUTS.T[..., None]
    inside = ((x >= left) & (x < 1 - right) & (y >= top) & (y < 1 - bottom)).astype(np.float32)
    weights = inside
    for _ in range(3):  # outlying ink, which may be an added mark, counts for less each time
        maps = _rounding(points, weights)
        places = moved(maps, points)
        weights = inside / (1 + 0.6 * np.square(np.abs(places) ** 2))
    return _looks(places, turned(maps, directions), inside), maps


def _looks(places: Complexes, directions: Complexes, inside: Floats) -> Floats:
    """A look is the ink in three rings, and its heading there, as waves around the centre."""
    bearings = unit(places)
    headings = 1.5 * unit(directions * bearings.conj())[:, None] ** 2
    rings = np.exp(-6 * np.minimum((np.abs(places)[:, None] - _RINGS) ** 2, 4)) * inside[:, None]
    inks = np.concatenate([rings, rings * headings.real, rings * headings.imag], axis=1)
    waves = bearings[..., None].repeat(len(_WAVES), axis=2).cumprod(axis=2)
    return unit_rows((inks @ waves.view(np.float32)).reshape(-1, SIZE))


def _rounding(points: Complexes, weights: Floats) -> Complexes:
    """For each row of weights, the map that centres the points and spreads them alike all round."""
    terms = np.column_stack([points, points**2, points * points.conj(), np.ones_like(points)])
    sums = (weights @ terms.view(np.float32)).view(np.complex64).T
    centre, square, norm, _ = sums / sums[3]
    spread, lean = norm.real - np.abs(centre) ** 2 + 1e-3, square - centre**2
    area = np.sqrt(spread**2 - np.abs(lean) ** 2)
    a, b = np.stack([spread + area, -lean]) / (area * np.sqrt(2 * (spread + area)))
    return np.column_stack([a, b, -a * centre - b * centre.conj()])


def guesses(
    looks: Floats, maps: Complexes, earlier_looks: Floats, earlier_maps: Complexes, count: int
) -> tuple[Ints, Complexes]:
    """Which of the earlier lines may be the original, and the maps from those onto ours."""
    poses = _and_mirrored(looks)
    earlier = earlier_looks.view(np.complex64).reshape(-1, *poses.shape[1:])
    shared = np.ascontiguousarray(earlier.transpose(2, 0, 1)) @ poses.T.conj().copy()
    # No turn makes two looks more alike than their waves are, so most pairs need not be turned.
    hopeful = np.abs(shared).sum(axis=0).argsort()[:, -_HOPEFUL:]
    rows = np.arange(len(hopeful))
    shared = shared.transpose(1, 2, 0)[rows[:, None], hopeful].reshape(-1, len(_WAVES))
    alike = (np.ascontiguousarray(shared).view(np.float32) @ _PHASES).reshape(len(rows), -1)
    pose, turn = np.divmod(alike.argmax(axis=1), len(_TURNS))
    scores = alike.max(axis=1).reshape(len(earlier_looks), -1)
    which, theirs = best_guesses(3 * unlikeness(scores), count)
    best = which * scores.shape[1] + theirs
    mirror, ours = np.divmod(hopeful[best, pose[best]], len(looks))
    onto = earlier_maps[which, theirs] * _TURNS[turn[best], None].conj()
    return which, undone(maps[ours], np.where(mirror[:, None], reflected(onto), onto))


def whole_guesses(look: Floats, earlier_looks: Floats, count: int) -> tuple[Ints, Complexes]:
    """`guesses`, where both sides have only their `whole`. The maps are turns and mirrors."""
    poses = _and_mirrored(look).conj()
    shared = (earlier_looks.view(np.complex64).reshape(-1, 1, *poses.shape[1:]) * poses).sum(axis=2)
    alike = shared.view(np.float32).reshape(-1, len(_PHASES)).dot(_PHASES).reshape(len(shared), -1)
    which = (-alike.max(axis=1)).argsort()[:count]
    return which, _WHOLE_MAPS[alike[which].argmax(axis=1)]


def _and_mirrored(looks: Floats) -> Complexes:
    """(2 * looks, inks, waves): the looks, and then those of the parts' mirror images."""
    waves = looks.view(np.complex64).reshape(len(looks), -1, len(_WAVES))
    return np.concatenate([waves, waves.conj() * _MIRRORED])
