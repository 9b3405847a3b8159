"""How closely a query lies on an earlier line, after the best affine map."""

import math
from typing import NamedTuple

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay.affine import UNMOVED, least_stretch, moved, terms_of, turned
from edge_agent.guards.replay.line import POINTS, PROBES, TINY, Line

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
    limit = _limit(line, rule)
    points, directions = moved(maps, points), turned(maps, directions)
    stretches = np.abs(directions) + TINY
    lengths = lengths * stretches.sum(axis=1) / POINTS
    cover = np.minimum(np.maximum(lengths / line.length, 0.5), 1)
    ranks = (rule.share * PROBES * cover).astype(int)
    inks = _Inks(points, directions * (1 / stretches), lengths, line)
    # From here on the probes move, each row's by a map of its own.
    terms, poses = terms_of(line.probes), UNMOVED.repeat(len(maps), axis=0)
    rows, best = np.arange(len(maps)), np.inf
    for done in range(_ROUNDS):
        gaps, normals, sideways = inks.gaps(rows, poses.dot(terms))
        errors = np.sort(gaps)[np.arange(len(rows)), ranks[rows]]
        # Neither a smaller share nor squeezing the probes together may pass for a better fit.
        found = errors / (cover[rows] ** rule.cover * least_stretch(poses) + TINY)
        before, best = best, min(best, float(found.min()))
        late = done - rule.patience
        if best < limit or (late >= 0 and best > limit * max(12 / 2**late, 3)):
            break  # it is a copy, or farther than copies are by now
        if late > 2 and best * (best / before) ** (_ROUNDS - done) > limit:
            break  # it would not get there even at this rate
        keep = found.argsort()[: max(len(rows) // 2, _FINALISTS) if late >= 0 else None]
        weights = 1 / (1 + (gaps[keep] / (2 * errors[keep, None] + 1e-4)) ** 2) ** 2
        step = _step(terms, normals[keep], sideways[keep], weights)
        rows, poses = rows[keep], poses[keep] - _OVERSHOOT * step
    return float(best / limit)


def _limit(line: Line, rule: Rule) -> float:
    page = line.on_page
    height = math.sqrt(page.imag.dot(page.imag) / (np.vdot(page, page).real + TINY))
    limit, own = rule.limit, (line.roughness, line.length, height, line.steps)
    for measure, usual, power in zip(own, (rule.roughness, *_USUAL), rule.powers, strict=True):
        limit *= min(max(measure / usual, _RATIOS[0]), _RATIOS[1]) ** power
    return min(limit, rule.most)


class _Inks:
    """Lines in the query's frame, one a row."""

    def __init__(self, points: Complexes, directions: Complexes, lengths: Floats, query: Line):
        self._points, self._normals, self._query = points, 1j * directions, query
        self._reach = (lengths / POINTS)[:, None].astype(np.float32)
        # Squared distances, less what is the same for a whole row, are one product of these two.
        headings, squares = directions * directions, -0.5 * np.abs(points) ** 2
        channels = [points.real, points.imag, headings.real, headings.imag, squares]
        self._targets = np.array(channels).swapaxes(0, 1)
        self._sources = np.ones((len(points), PROBES, 3), np.complex64)
        self._sources[..., 1] = (_HEADING * query.probe_directions) ** 2

    def gaps(self, rows: Ints, probes: Complexes) -> tuple[Floats, Complexes, Floats]:
        """Each probe's gap on the page, the nearest ink's normal, and its offset along that."""
        sources = self._sources[: len(rows)]
        sources[..., 0] = probes
        closeness = sources.view(np.float32)[..., :5] @ self._targets[rows]
        nearest = closeness.argmax(axis=2) + rows[:, None] * POINTS
        normals = self._normals.take(nearest)
        offsets = (probes - self._points.take(nearest)) * normals.conj()
        offsets.imag = np.maximum(np.abs(offsets.imag) - self._reach[rows], 0)
        return np.abs(offsets) / self._query.stretch(normals), normals, offsets.real


def _step(terms: Complexes, normals: Complexes, sideways: Floats, weights: Floats) -> Complexes:
    """The change of each map that best explains how far the probes lie beside the line."""
    slopes = np.multiply(normals[..., None], terms.conj().T, order="C").view(np.float32)
    weighted = slopes.mT * weights[:, None]
    step = np.linalg.solve(weighted @ slopes + _DAMPING, weighted @ sideways[..., None])
    return step[..., 0].view(np.complex64)
