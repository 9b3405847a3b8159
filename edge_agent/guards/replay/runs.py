"""Guess how two lines of one modality lie on each other, from one run that they share.

A run goes from one sharp turn to another, so it survives whatever is cut or added elsewhere.
A pen's runs follow its path, and a picture's the edge of its ink.
"""

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay.line import POINTS, TINY, Line
from edge_agent.guards.replay.ranking import best_guesses, unlikeness

KEPT = 16
ANCHORS = 12
_TURNS = 22  # more than are kept, as a copy ranks them a little differently
_PIECES = 24
_EDGES = np.linspace(0, 1, _PIECES + 1)
WAVES = 8
_WAVES = np.pi * np.arange(WAVES, dtype=np.float32)[:, None, None]
_ONES = np.ones(WAVES, np.float32)
_PAIRS = np.triu_indices(WAVES, 1)
_WINDOW = np.hanning(11).astype(np.float32)
_ANCHOR_SHARES = np.arange(0.5, ANCHORS) / ANCHORS
_SUMS = np.tri(_PIECES + 1, _PIECES, -1, np.float32).T
"""A product with it adds up the pieces before each edge, far quicker than `cumsum` does."""
_TO_MIDDLES = (_SUMS[:, 1:] + _SUMS[:, :-1]) / 2


class Runs:
    """All of a line's runs that might be an original's kept ones, if ink was cut or added."""

    def __init__(self, line: Line):
        self._line, turns = line, _sharpest_turns(line)
        lengths = turns - turns[:, None]
        pairs = ((lengths > POINTS / 12) & (lengths < 0.55 * POINTS)).nonzero()
        self._ends = np.concatenate([_kept(turns), turns.take(pairs)], axis=1)
        self._edges, pieces = _cut(line.directions, self._ends)
        self._shares = _shares(pieces)
        self._planes = _planes(pieces, self._shares)

    def kept(self) -> tuple[Floats, Ints]:
        """The (KEPT, 2, WAVES) planes and the (KEPT, 2) ends of the runs that a trace keeps."""
        return self._planes[..., :KEPT].transpose(2, 0, 1), self._ends[:, :KEPT].T

    def guesses(self, planes: Ints, count: int) -> tuple[Ints, Ints, Complexes]:
        """Which earlier lines may be the original, by which run, and where its anchors lie here."""
        theirs = _shapes(planes.transpose(2, 3, 0, 1).astype(np.float32, "C").reshape(2, WAVES, -1))
        alike = (theirs / np.sqrt((theirs * theirs).sum(axis=0) + TINY)).T.dot(
            _shapes(self._planes)
        )
        ours = np.abs(alike, out=alike).argmax(axis=1)
        # A run that is like one in every line says little.
        usual = unlikeness(alike.reshape(len(planes), KEPT, -1).max(axis=1)).sum(axis=0)
        costs = unlikeness(alike[np.arange(len(ours)), ours]) - usual[ours] / (2 * len(planes))
        which, run = best_guesses(costs.reshape(-1, KEPT), count)
        ours = ours[which * KEPT + run]
        return which, run, self._line.points[_anchors(self._edges[ours], self._shares[ours])]


def anchors_on(points: Complexes, directions: Complexes, ends: Ints) -> Complexes:
    """(lines, ANCHORS), for one run of each line."""
    edges, pieces = _cut(directions.ravel(), ends.T + POINTS * np.arange(len(ends)))
    return points.take(_anchors(edges, _shares(pieces)))


def _cut(directions: Complexes, ends: Ints) -> tuple[Floats, Complexes]:
    """Each run in pieces, along the path with its lifts closed: their edges, and their spans."""
    first, last = ends[..., None]
    edges = first + (last - first + 1) * _EDGES
    at = np.minimum(edges.astype(int), len(directions) - 1)
    places = directions.cumsum()[at] - directions[at] * (at + 1 - edges).astype(np.float32)
    return edges, places[:, 1:] - places[:, :-1]


def _anchors(edges: Floats, shares: Floats) -> Ints:
    """(runs, ANCHORS): the numbers of points that are evenly spread along each run."""
    rows = np.arange(len(edges))[:, None]
    along = rows + shares.dot(_SUMS)
    return np.asarray(np.interp(rows + _ANCHOR_SHARES, along.ravel(), edges.ravel()), int)


def _sharpest_turns(line: Line) -> Ints:
    """The line's two ends count as the sharpest."""
    bend = np.correlate(np.abs(line.directions[2:] - line.directions[:-2]), _WINDOW, "same")
    peaks = ((bend[1:-1] > bend[:-2]) & (bend[1:-1] >= bend[2:])).nonzero()[0] + 1
    return np.concatenate([[0, POINTS - 1], peaks[(-bend[peaks]).argsort()] + 1])[:_TURNS]


def _kept(turns: Ints) -> Ints:
    """(2, KEPT): from each of the sharpest turns, about a fifth of the line towards its middle."""
    turns = turns.take(np.arange(KEPT), mode="wrap")
    goals = turns + np.sign(POINTS / 2 - turns) * (POINTS / 5)
    misses = np.abs(goals[:, None] - turns) + POINTS * (turns[:, None] == turns)
    others = turns[misses.argmin(axis=1)]
    return np.array([np.minimum(turns, others), np.maximum(turns, others)])


def _shares(pieces: Complexes) -> Floats:
    """Each piece's share of its run's length, in a frame that the run alone decides."""
    for _ in range(2):
        lengths = np.abs(pieces) + TINY
        mirrored = pieces.conj()
        lean = np.vecdot(mirrored, pieces * (1 / lengths)) * (0.85 / lengths.dot(_SUMS[:, -1]))
        pieces = pieces - lean[:, None] * mirrored
    lengths = np.abs(pieces) + TINY
    shares: Floats = lengths / lengths.dot(_SUMS[:, -1:])
    return shares


def _planes(pieces: Complexes, shares: Floats) -> Floats:
    """(2, WAVES, runs): x and y as cosine waves along each run, made orthogonal and of length 1.

    An affine map mixes x and y, which leaves the plane that they span as it was.
    """
    cosines = np.cos(_WAVES * shares.dot(_TO_MIDDLES))
    x, y = (np.vecdot(cosines, axis.copy()) for axis in (pieces.real, pieces.imag))
    x /= np.sqrt(_ONES.dot(x * x) + TINY)
    y -= x * _ONES.dot(x * y)
    return np.array([x, y / np.sqrt(_ONES.dot(y * y) + TINY)])


def _shapes(planes: Floats) -> Floats:
    """(pairs of waves, runs). The product of two is 1 or -1 if their planes are the same."""
    (x, y), (first, second) = planes, _PAIRS
    shapes: Floats = x[first] * y[second] - y[first] * x[second]
    return shapes
