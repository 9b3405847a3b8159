"""Affine maps of the plane, many at once. A map (a, b, c) takes z to az + b z* + c."""

import numpy as np

from edge_agent.arrays import Complexes, Floats

UNMOVED = np.eye(1, 3, dtype=np.complex64)
_DAMPING = 1e-5 * np.eye(3, dtype=np.float32)


def turned(maps: Complexes, steps: Complexes) -> Complexes:
    """(maps, steps): with no shift, as for directions."""
    return maps[:, :1] * steps + maps[:, 1:2] * steps.conj()


def moved(maps: Complexes, points: Complexes) -> Complexes:
    return turned(maps, points) + maps[:, 2:]


def reflected(maps: Complexes) -> Complexes:
    """Each map, and then a mirror."""
    return maps[:, [1, 0, 2]].conj()


def undone(last: Complexes, maps: Complexes) -> Complexes:
    """Each of `maps`, and then the inverse of its row of `last`."""
    a, b, maps = last[:, :1], last[:, 1:2], maps - last * np.eye(3, dtype=np.float32)[2]
    both: Complexes = (a.conj() * maps - b * reflected(maps)) / (np.abs(a) ** 2 - np.abs(b) ** 2)
    return both


def fitted(sources: Complexes, targets: Complexes) -> Complexes:
    """The map that takes each row of `sources` nearest to its row of `targets`."""
    terms = terms_of(sources).transpose(1, 2, 0)
    back = terms.conj().mT
    maps = np.linalg.solve(back @ terms + _DAMPING, back @ targets[..., None])
    return maps[..., 0].astype(np.complex64)


def terms_of(points: Complexes) -> Complexes:
    """z, z* and 1 along a new first axis. A product of maps with them moves the points."""
    terms = np.empty((3, *points.shape), np.complex64)
    terms[0], terms[1], terms[2] = points, points.conj(), 1
    return terms


def least_stretch(maps: Complexes) -> Floats:
    stretch: Floats = np.abs(np.abs(maps[:, 0]) - np.abs(maps[:, 1]))
    return stretch
