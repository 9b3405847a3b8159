"""Guess how two lines lie on each other from their looks, in whatever order they were drawn.

A part is the whole ink, or what is left when an edge is cut off: one of them is much like a
cropped copy, or like a copy without its added mark. Once a part is made round, an affine copy
differs from it only by a turn or a mirror, and all of those are tried.
"""

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay.affine import fitted, moved, turned
from edge_agent.guards.replay.line import TINY, Line, unit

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
_PHASES = (_TURNS[:, None] ** _WAVES).astype(np.complex64)
_CORNERS = np.array([0, 1, 1j], np.complex64)


def describe(line: Line) -> tuple[Floats, Complexes]:
    """Each part's look, as (COUNT, SIZE) unit rows, and the map that makes it round.

    A look is the ink in three rings, and its heading there, as waves around the centre.
    """
    points, directions, page = line.points[::2], line.directions[::2], line.on_page[::2]
    x, y = np.stack([page.real, page.imag]).argsort().argsort() / len(points)
    left, right, top, bottom = _CUTS.T[..., None]
    inside = ((x >= left) & (x < 1 - right) & (y >= top) & (y < 1 - bottom)).astype(np.float32)
    weights = inside
    for _ in range(3):  # outlying ink, which may be an added mark, counts for less each time
        maps = _rounding(points, weights)
        places = moved(maps, points)
        radii = np.abs(places)
        weights = inside / (1 + 0.6 * np.square(radii**2))
    bearings = unit(places)
    headings = 1.5 * unit(turned(maps, directions) * bearings.conj())[:, None] ** 2
    rings = np.exp(-6 * np.minimum((radii[:, None] - _RINGS) ** 2, 4)) * inside[:, None]
    inks = np.concatenate([rings, rings * headings.real, rings * headings.imag], axis=1)
    waves = np.empty((*bearings.shape, len(_WAVES)), np.complex64)
    waves[..., 0] = bearings
    for wave in _WAVES[:-1]:
        waves[..., wave] = waves[..., wave - 1] * bearings
    looks = (inks @ waves.view(np.float32)).reshape(COUNT, SIZE)
    return looks / (np.linalg.norm(looks, axis=1, keepdims=True) + TINY), maps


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
    waves = looks.view(np.complex64).reshape(len(looks), 1, 3, len(_RINGS), len(_WAVES))
    mirrored = waves.conj() * np.array([1, 1, -1], np.float32)[:, None, None]
    poses = np.concatenate([waves, mirrored], axis=1)[:, :, None] * _PHASES[:, None, None]
    alike = earlier_looks.reshape(-1, SIZE) @ poses.view(np.float32).reshape(-1, SIZE).T
    pose = alike.argmax(axis=1)
    scores = alike[np.arange(len(alike)), pose].reshape(len(earlier_looks), -1)
    # Each further guess at one line is worth a little less, so that other lines get their turn.
    best = np.argsort(0.005 * (-scores).argsort().argsort() - scores, axis=None)[:count]
    which, theirs = np.divmod(best, len(looks))
    ours, mirror, turn = np.unravel_index(pose[best], poses.shape[:3])
    their_maps, our_maps = earlier_maps[which, theirs], maps[ours]
    corners = moved(their_maps, _CORNERS) * _TURNS[turn, None].conj()
    corners = np.where(mirror[:, None], corners.conj(), corners) - our_maps[:, 2:]
    a, b = our_maps[:, :1], our_maps[:, 1:2]
    corners = (a.conj() * corners - b * corners.conj()) / (np.abs(a) ** 2 - np.abs(b) ** 2)
    return which, fitted(np.broadcast_to(_CORNERS, corners.shape), corners)
