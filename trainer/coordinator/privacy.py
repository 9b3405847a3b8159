"""Till-level differential privacy: a Gaussian mechanism on the mean of bounded updates."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from broker.protocol.updates import Update
from edge_agent.arrays import Weights
from trainer.coordinator.strategies.fedavg import weighted_mean

DELTA = 1e-5
SENSITIVITY = 2.0
"""How far replacing one till's data can move the sum of the updates, in units of `max_norm`."""


def private_mean(updates: Iterable[Update], count: int, max_norm: float, noise: float) -> Weights:
    """Each of the `count` tills weighs the same, since its sample count is private too."""
    rng = np.random.default_rng()  # never seeded: whoever knew the seed could subtract the noise
    mean = weighted_mean(Update(update.within(max_norm).delta, 1) for update in updates)
    return {name: t + rng.normal(0, noise * max_norm / count, t.shape) for name, t in mean.items()}


def epsilon(noises: Iterable[float]) -> float:
    """At `DELTA`, for a till that took part in rounds with these noise multipliers."""
    import opendp.prelude as dp

    multipliers = list(noises)
    if not all(multipliers):
        return math.inf
    if not multipliers:
        return 0.0
    dp.enable_features("contrib")
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    # Gaussian mechanisms compose exactly into one, whose precision is the sum of theirs.
    scale = sum(noise**-2 for noise in multipliers) ** -0.5
    measurement: Any = dp.c.make_zCDP_to_approxDP(dp.m.make_gaussian(*space, scale))
    return float(measurement.map(SENSITIVITY).epsilon(DELTA))
