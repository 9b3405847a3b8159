"""Guess how two lines of one modality lie on each other, from one run that they share.

A run goes from one sharp turn to another, so it survives whatever is cut or added elsewhere.
A pen's runs follow its path, and a picture's the edge of its ink.
"""

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay.line import POINTS, TINY, Line
from edge_agent.guards.replay.ranking import best_guesses, unit_rows, unlikeness

KEPT = 16
ANCHORS = 12
_TURNS = 22  # more than are kept, as a copy ranks them a little differently
_PIECES = 24
_EDGES = np.linspace(0, 1, _PIECES + 1)
_WAVES = np.pi * np.arange(8, dtype=np.float32)[:, None]
_PAIRS = np.triu_indices(len(_WAVES), 1)
SIZE = len(_PAIRS[0])
_WINDOW = np.hanning(11)


class Runs:
    """All of a line's runs that might be an original's kept ones, if ink was cut or added."""

    def __init__(self, line: Line):
        self._line, self._turns = line, _sharpest_turns(line)
        lengths = self._turns - self._turns[:, None]
        first, last = np.nonzero((lengths > POINTS / 12) & (lengths < 0.55 * POINTS))
        ends = np.vstack([_kept(self._turns), self._turns[np.column_stack([first, last])]])
        self._edges = ends[:, :1] + (ends[:, 1:] - ends[:, :1] + 1) * _EDGES
        path, at = line.directions.cumsum(), self._edges.astype(int).clip(max=POINTS - 1)
        # The path has its lifts closed.
        places = path[at] - line.directions[at] * (at + 1 - self._edges).astype(np.float32)
        pieces = places[:, 1:] - places[:, :-1]
        self._shares = _shares(pieces)
        self._shapes = _shapes(pieces, self._shares)

    def kept(self) -> tuple[Floats, Ints]:
        """The shapes and the anchors of the runs that a trace keeps."""
        return self._shapes[:KEPT], self._anchors(np.arange(KEPT))

    def guesses(self, shapes: Floats, count: int) -> tuple[Ints, Ints, Complexes]:
        """Which earlier lines may be the original, by which run, and where its anchors lie here."""
        alike = np.abs(shapes.reshape(-1, SIZE) @ self._shapes.T).reshape(len(shapes), KEPT, -1)
        ours = alike.argmax(axis=2)
        # A run that is like one in every line says little.
        usual = unlikeness(alike.max(axis=1)).mean(axis=0)
        costs = unlikeness(np.take_along_axis(alike, ours[..., None], 2)[..., 0]) - usual[ours] / 2
        which, run = best_guesses(costs, count)
        return which, run, self._line.points[self._anchors(ours[which, run])]

    def _anchors(self, runs: Ints) -> Ints:
        """(runs, ANCHORS): the numbers of points that are evenly spread along each run."""
        rows = np.arange(len(runs))[:, None]
        along = rows + np.column_stack([np.zeros(len(runs)), self._shares[runs].cumsum(axis=1)])
        wanted = rows + (np.arange(ANCHORS) + 0.5) / ANCHORS
        return np.asarray(np.interp(wanted, along.ravel(), self._edges[runs].ravel()), int)


def _sharpest_turns(line: Line) -> Ints:
    """The line's two ends count as the sharpest."""
    bend = np.convolve(np.abs(line.directions[2:] - line.directions[:-2]), _WINDOW, "same")
    peaks = np.flatnonzero((bend[1:-1] > bend[:-2]) & (bend[1:-1] >= bend[2:])) + 1
    return np.concatenate([[0, POINTS - 1], peaks[np.argsort(-bend[peaks])] + 1])[:_TURNS]


def _kept(turns: Ints) -> Ints:
    """(KEPT, 2): from each of the sharpest turns, about a fifth of the line towards its middle."""
    turns = np.resize(turns, KEPT)
    goals = turns + np.sign(POINTS / 2 - turns) * POINTS / 5
    misses = np.abs(goals[:, None] - turns) + POINTS * np.equal.outer(turns, turns)
    return np.sort(np.column_stack([turns, turns[misses.argmin(axis=1)]]))


def _shares(pieces: Complexes) -> Floats:
    """Each piece's share of its run's length, in a frame that the run alone decides."""
    for _ in range(2):
        lengths = np.abs(pieces) + TINY
        lean = (pieces * pieces * (1 / lengths)).sum(axis=1) * (0.85 / lengths.sum(axis=1))
        pieces = pieces - lean[:, None] * pieces.conj()
    lengths = np.abs(pieces) + TINY
    shares: Floats = lengths / lengths.sum(axis=1, keepdims=True)
    return shares


def _shapes(pieces: Complexes, shares: Floats) -> Floats:
    """(runs, SIZE) unit rows: the areas that each two of a run's cosine waves span.

    An affine map scales all areas alike, so it changes a shape only in sign.
    """
    cosines = np.cos(_WAVES * (shares.cumsum(axis=1) - shares / 2)[:, None])
    x, y = (cosines @ pieces.view(np.float32).reshape(-1, _PIECES, 2)).T
    return unit_rows((x[_PAIRS[0]] * y[_PAIRS[1]] - y[_PAIRS[0]] * x[_PAIRS[1]]).T)
