"""Federated averaging (McMahan et al., 2017)."""

from collections.abc import Iterable

import numpy as np

from broker.protocol.updates import Update
from edge_agent.arrays import Weights


def weighted_mean(updates: Iterable[Update]) -> Weights:
    """By sample count. It holds one update at a time, however many there are."""
    totals: Weights = {}
    count = 0
    for update in updates:
        count += update.count
        for name, delta in update.delta.items():
            if name not in totals:
                totals[name] = np.zeros(delta.shape)
            totals[name] += np.multiply(delta, update.count, dtype=np.float64)
    return {name: total / count for name, total in totals.items()}
