"""FedAdam (Reddi et al., 2021): the mean update is the gradient of a server optimiser."""

from collections.abc import Collection

import numpy as np

from edge_agent.arrays import Weights

BETA_1, BETA_2, ADAPTIVITY = 0.9, 0.99, 1e-3


def fedadam(
    mean: Weights, moments: Weights, trained: Collection[str], rate: float
) -> tuple[Weights, Weights]:
    """The step and the new moments.

    Tensors that are not trained, such as running statistics, keep their plain mean: momentum
    could carry a variance below zero.
    """
    step = dict(mean)
    updated: Weights = {}
    for name in trained:
        first = BETA_1 * moments.get(f"first/{name}", 0) + (1 - BETA_1) * mean[name]
        second = BETA_2 * moments.get(f"second/{name}", 0) + (1 - BETA_2) * mean[name] ** 2
        step[name] = rate * first / (np.sqrt(second) + ADAPTIVITY)
        updated |= {f"first/{name}": first, f"second/{name}": second}
    return step, updated
