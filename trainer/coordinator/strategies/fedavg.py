"""Federated averaging (McMahan et al., 2017): the mean, weighted by sample count."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from broker.protocol.updates import Update
from edge_agent.arrays import Weights
from trainer.coordinator.strategies.strategy import Inputs, Strategy

FEWEST_FOR_MEDIANS = 5
COUNT_OVER_MEDIAN = 2
NORM_OVER_MEDIAN = 1.25


class FedAvg(Strategy, frozen=True, tag="fedavg"):
    noise: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    """Differential privacy: the noise's standard deviation, over the norm bound."""

    def combine(self, inputs: Inputs) -> tuple[Weights, Weights]:
        if not self.noise:
            return _mean(_bounded(inputs)), {}
        # Each till weighs the same, since its sample count is private too.
        max_norm = inputs.training.max_norm
        mean = _mean(Update(update.within(max_norm).delta, 1) for update in inputs.read())
        rng = np.random.default_rng()  # never seeded: whoever knew the seed could subtract it
        deviation = self.noise * max_norm / inputs.size
        return {name: t + rng.normal(0, deviation, t.shape) for name, t in mean.items()}, {}


def _bounded(inputs: Inputs) -> Iterator[Update]:
    """Cap each update near the round's median norm and count. The fixed bounds must suit the
    largest shop, so with those alone two hostile tills could outweigh eight honest ones."""
    max_norm, max_count = 0.0, inputs.training.max_count
    if inputs.size >= FEWEST_FOR_MEDIANS and inputs.peer_bounds:
        count, norm = np.median([(min(u.count, max_count), u.norm) for u in inputs.read()], 0)
        max_count = min(max_count, int(COUNT_OVER_MEDIAN * count))
        max_norm = NORM_OVER_MEDIAN * float(norm)
    for update in inputs.read():
        delta = update.within(max_norm).delta if max_norm else update.delta
        yield Update(delta, min(update.count, max_count))


def _mean(updates: Iterable[Update]) -> Weights:
    """It holds one update at a time, however many there are."""
    totals: Weights = {}
    count = 0
    for update in updates:
        count += update.count
        for name, delta in update.delta.items():
            if name not in totals:
                totals[name] = np.zeros(delta.shape)
            totals[name] += np.multiply(delta, update.count, dtype=np.float64)
    return {name: total / count for name, total in totals.items()}
