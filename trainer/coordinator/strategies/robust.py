"""Coordinate-wise trimmed mean and median (Yin et al., 2018). Both ignore the claimed counts."""

import math
from collections.abc import Iterable

import numpy as np

from broker.protocol.updates import Update
from edge_agent.arrays import Weights


def trimmed_mean(updates: Iterable[Update], share: float) -> Weights:
    """Drop `share` of the values, rounded up, from each end, but never the middle."""
    deltas = [update.delta for update in updates]
    cut = min(math.ceil(share * len(deltas) - 1e-9), (len(deltas) - 1) // 2)
    kept = slice(cut, len(deltas) - cut)
    return {
        name: np.sort([delta[name] for delta in deltas], axis=0)[kept].mean(axis=0)
        for name in deltas[0]
    }


def median(updates: Iterable[Update]) -> Weights:
    return trimmed_mean(updates, 0.5)
