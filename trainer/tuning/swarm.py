"""The particle swarm of Maruyama et al. (2021), whose constants are golden ratios."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_agent.arrays import Floats

INERTIA = (3 - 5**0.5) / 2
OWN_PULL = (1 + 5**0.5) / 2
SWARM_PULL = 1.0


@dataclass(frozen=True)
class SwarmResult:
    best: Floats
    """(swarms, parameters, 2)"""
    costs: Floats
    """(iterations, swarms, particles)"""


def minimise(
    cost: Callable[[int, Floats], Floats],
    limits: Floats,
    shape: tuple[int, int, int],
    rng: np.random.Generator,
    fading: float = 0.0,
) -> SwarmResult:
    """Move independent swarms in step. `shape` is iterations, swarms and particles.

    A particle is a (least, most) pair for each row of `limits`. `cost` takes the iteration and
    (swarms, particles, parameters, 2) positions, and gives (swarms, particles).
    Where costs drift, each remembered one grows by the share `fading` in every iteration.
    """
    iterations, swarms, particles = shape
    low, high = limits[:, :1], limits[:, 1:]
    positions = np.sort(rng.uniform(low, high, (swarms, particles, len(limits), 2)))
    velocities, costs = np.zeros_like(positions), np.empty(shape)
    own_best, own_cost = positions.copy(), np.full((swarms, particles), np.inf)
    for iteration in range(iterations):
        costs[iteration] = cost(iteration, positions)
        own_cost *= 1 + fading
        better = costs[iteration] < own_cost
        own_best[better], own_cost[better] = positions[better], costs[iteration][better]
        best = own_best[np.arange(swarms), own_cost.argmin(axis=1)]
        own, shared = rng.random((2, *positions.shape))
        velocities *= INERTIA
        velocities += OWN_PULL * own * (own_best - positions)
        velocities += SWARM_PULL * shared * (best[:, None] - positions)
        positions = np.maximum.accumulate((positions + velocities).clip(low, high), axis=-1)
    return SwarmResult(best, costs)
