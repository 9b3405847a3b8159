"""Which guesses are worth a fit. One writer's signatures all look much like the query."""

import numpy as np
from numpy.typing import NDArray

from edge_agent.arrays import Floats, Ints
from edge_agent.guards.replay.line import TINY

_VOTERS = 6  # a line's best guesses, which vouch for its others
_VOTE = 2
_AGAIN = 0.4  # the cost of each further guess at one line


def unit_rows(values: NDArray[np.generic]) -> Floats:
    rows = values.astype(np.float32)
    rows /= np.sqrt(np.vecdot(rows, rows) + TINY)[..., None]
    return rows


def unlikeness(cosines: Floats) -> Floats:
    """On a scale that tells nearly equal shapes apart."""
    costs: Floats = np.log(1.002 - cosines)
    return costs


def best_guesses(costs: Floats, count: int) -> tuple[Ints, Ints]:
    """The rows and columns of the best in `costs`, which has a row for each earlier line."""
    # The original has many good guesses. Each further one is worth less, so others get their turn.
    ranked = np.sort(costs)
    voters = ranked[:, :_VOTERS]
    ranked += voters.sum(axis=1, keepdims=True) * (_VOTE / voters.shape[1])
    ranked += _AGAIN * np.arange(costs.shape[1])
    rows, ranks = np.divmod(ranked.argsort(axis=None)[:count], costs.shape[1])
    return rows, costs[rows].argsort()[np.arange(len(rows)), ranks]
