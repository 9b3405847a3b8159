"""How closely a query lies on an earlier line, after the best affine map."""

from typing import NamedTuple

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay.affine import least_stretch, moved, turned
from edge_agent.guards.replay.line import POINTS, PROBES, TINY, Line, unit

_HEADING = 0.05  # the pull towards ink that runs the same way, where the line crosses itself
_FINALISTS = 2
_ROUNDS = 14
_OVERSHOOT = 1.3  # the nearest ink is nearer than the right ink, so each step falls short
_USUAL = (12, 0.3, 150)  # length and height in radii, and steps
_RATIOS = (0.25, 2.5)
_DAMPING = 1e-3 * np.eye(6, dtype=np.float32)


class Rule(NamedTuple):
    """A copy has this share of its probes within a limit of the original."""

    share: float
    limit: float
    """In radii, for a line of the usual roughness, length, height and number of steps."""
    roughness: float
    """What is usual."""
    powers: tuple[float, float, float, float]
    """How the limit grows with those four. A rough line's copy lies on it less exactly, and
    writing that is short, low or coarse is easier to fit to any other."""
    cover: float
    """How it shrinks, as a power, with the share of the query that the original can cover."""
    most: float = 1
    """The limit at its widest: in dense writing, any probe lies near some ink."""
    patience: int = 2
    """The rounds that every guess gets, after the first, before the worse ones are dropped."""


def distance(
    line: Line,
    points: Complexes,
    directions: Complexes,
    lengths: Floats,
    maps: Complexes,
    rule: Rule,
) -> float:
    """How far the query lies from the best of these lines: under 1 for a copy.

    Each row's map is a first guess at how it lies on the query. Where the query has more ink than
    the row, only as much as the row has need fit.
    """
    page = line.on_page
    height = np.linalg.norm(page.imag) / np.linalg.norm(page)
    ratios = np.array([line.roughness, line.length, height, line.steps]) / [rule.roughness, *_USUAL]
    limit = min(rule.limit * float(np.prod(ratios.clip(*_RATIOS) ** rule.powers)), rule.most)
    points, directions = moved(maps, points), turned(maps, directions)
    lengths = lengths * np.abs(directions).mean(axis=1)
    directions = unit(directions)
    cover = (lengths / line.length).clip(0.5, 1)
    ranks = (rule.share * PROBES * cover).astype(int)
    inks = _Inks(points, directions, lengths)
    # From here on the probes move, each row's by a map of its own.
    terms = np.array([line.probes, line.probes.conj(), np.ones_like(line.probes)])
    poses = np.eye(1, 3, dtype=np.complex64).repeat(len(maps), axis=0)
    rows, best = np.arange(len(maps)), np.inf
    for done in range(_ROUNDS):
        gaps, normals, sideways = inks.gaps(rows, poses @ terms, line)
        errors = np.sort(gaps)[np.arange(len(rows)), ranks[rows]]
        # Neither a smaller share nor squeezing the probes together may pass for a better fit.
        found = errors / (cover[rows] ** rule.cover * least_stretch(poses) + TINY)
        before, best = best, min(best, float(found.min()))
        late = done - rule.patience
        if best < limit or (late >= 0 and best > limit * max(12 / 2**late, 3)):
            break  # it is a copy, or farther than copies are by now
        if late > 2 and best * (best / before) ** (_ROUNDS - done) > limit:
            break  # it would not get there even at this rate
        weights = 1 / (1 + (gaps / (2 * errors[:, None] + 1e-4)) ** 2) ** 2
        poses -= _OVERSHOOT * _step(terms, normals, sideways, weights)
        if late >= 0:
            keep = found.argsort()[: max(len(rows) // 2, _FINALISTS)]
            rows, poses = rows[keep], poses[keep]
    return best / limit


class _Inks:
    """Lines in the query's frame, one a row."""

    def __init__(self, points: Complexes, directions: Complexes, lengths: Floats):
        self._points, self._directions = points, directions
        self._reach = (lengths / POINTS)[:, None].astype(np.float32)
        headings, squares = _HEADING * directions**2, -0.5 * np.abs(points) ** 2
        channels = [points.real, points.imag, headings.real, headings.imag, squares]
        self._targets = np.array(channels).swapaxes(0, 1)

    def gaps(self, rows: Ints, probes: Complexes, line: Line) -> tuple[Floats, Complexes, Floats]:
        """Each probe's gap on the page, the nearest ink's normal, and its offset along that."""
        # Squared distances, less what is the same for a whole row, as one matrix product.
        sources = np.ones((*probes.shape, 3), np.complex64)
        sources[..., 0], sources[..., 1] = probes, _HEADING * line.probe_directions**2
        closeness = sources.view(np.float32)[..., :5] @ self._targets[rows]
        nearest = rows[:, None], closeness.argmax(axis=2)
        normals = 1j * self._directions[nearest]
        offsets = (probes - self._points[nearest]) * normals.conj()
        gaps = np.hypot(offsets.real, np.maximum(np.abs(offsets.imag) - self._reach[rows], 0))
        return gaps / line.stretch(normals), normals, offsets.real


def _step(terms: Complexes, normals: Complexes, sideways: Floats, weights: Floats) -> Complexes:
    """The change of each map that best explains how far the probes lie beside the line."""
    slopes = np.multiply(normals[..., None], terms.conj().T, order="C").view(np.float32)
    weighted = slopes.mT * weights[:, None]
    step = np.linalg.solve(weighted @ slopes + _DAMPING, weighted @ sideways[..., None])
    return step[..., 0].view(np.complex64)
