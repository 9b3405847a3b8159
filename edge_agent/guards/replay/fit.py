"""How closely a query lies on an earlier line, after the best affine map."""

import numpy as np

from edge_agent.arrays import Complexes, Floats
from edge_agent.guards.replay.affine import least_stretch, moved, turned
from edge_agent.guards.replay.line import POINTS, PROBES, TINY, Line, unit

SHARE = 0.7
_HEADING = 0.08  # the pull towards ink that runs the same way, where the line crosses itself
_FINALISTS = 3
_ROUNDS = 12
_DAMPING = 1e-3 * np.eye(6, dtype=np.float32)


def distance(
    line: Line,
    points: Complexes,
    directions: Complexes,
    lengths: Floats,
    maps: Complexes,
    limit: float,
) -> float:
    """How far, at most, SHARE of the query lies from the best of these lines, in `limit`s.

    Each row's map is a first guess at how it lies on the query. Where the query has more ink than
    the row, the share is of the row's ink.
    """
    points, directions = moved(maps, points), turned(maps, directions)
    lengths = lengths * np.abs(directions).mean(axis=1)
    directions = unit(directions)
    ranks = (SHARE * PROBES * (lengths / line.length).clip(0.5, 1)).astype(int)
    reach = (lengths / POINTS)[:, None].astype(np.float32)
    # Squared distances, less what is the same for a whole row, as one matrix product.
    headings, squares = _HEADING * directions**2, -0.5 * np.abs(points) ** 2
    targets = np.stack([points.real, points.imag, headings.real, headings.imag, squares], axis=1)
    sources = np.ones((len(maps), PROBES, 5), np.float32)
    sources[..., 2:4].view(np.complex64)[..., 0] = _HEADING * line.probe_directions**2
    # From here on the probes move, each row's by a map of its own.
    terms = np.stack([line.probes, line.probes.conj(), np.ones_like(line.probes)])
    poses = np.tile(np.array([1, 0, 0], np.complex64), (len(maps), 1))
    rows, best = np.arange(len(maps)), np.inf
    for done in range(_ROUNDS):
        sources[..., :2].view(np.complex64)[..., 0] = probes = poses @ terms
        nearest = rows[:, None], (sources @ targets).argmax(axis=2)
        normals = 1j * directions[nearest]
        offsets = (probes - points[nearest]) * normals.conj()
        gaps = np.hypot(offsets.real, np.maximum(np.abs(offsets.imag) - reach, 0))
        gaps /= line.stretch(normals)
        errors = np.sort(gaps)[np.arange(len(rows)), ranks]
        found = errors / (
            least_stretch(poses) + TINY
        )  # or squeezing the probes would pass for a fit
        before, best = best, min(best, float(found.min()))
        if best < limit / 2:
            break
        if done > 2 and best * (best / before) ** (_ROUNDS - done) > limit:  # even at this rate
            break
        weights = 1 / (1 + (gaps / (2 * errors[:, None] + 1e-4)) ** 2) ** 2
        poses -= 1.3 * _step(
            terms, normals, offsets.real, weights
        )  # as nearest points hold it back
        if done == 1:
            keep = found.argsort()[:_FINALISTS]
            rows, poses, ranks, reach = rows[keep], poses[keep], ranks[keep], reach[keep]
            sources, targets = sources[keep], targets[keep]
    return best / limit


def _step(terms: Complexes, normals: Complexes, sideways: Floats, weights: Floats) -> Complexes:
    """The change of each map that best explains how far the probes lie beside the line."""
    slopes = np.multiply(normals[..., None], terms.conj().T, order="C").view(np.float32)
    weighted = slopes.mT * weights[:, None]
    step = np.linalg.solve(weighted @ slopes + _DAMPING, weighted @ sideways[..., None])
    return step[..., 0].view(np.complex64)
