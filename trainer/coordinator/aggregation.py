"""Check updates, and combine them into the next weights. No I/O."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from broker.protocol.messages import Outcome, Training
from broker.protocol.updates import Update
from edge_agent.arrays import Weights
from trainer.coordinator.privacy import private_mean
from trainer.coordinator.settings import Settings, Strategy
from trainer.coordinator.strategies.fedadam import fedadam
from trainer.coordinator.strategies.fedavg import weighted_mean
from trainer.coordinator.strategies.robust import median, trimmed_mean

_ROUNDING = 1.001  # a till shortens its update to the bound in float32
PEERS = 5
"""From this many updates, the round's medians bound each one as well."""
COUNT_OVER_MEDIAN = 2
NORM_OVER_MEDIAN = 1.25


def largest_update(weights: Weights) -> int:
    """In bytes: the tensors, their header, and encryption."""
    return sum(tensor.nbytes + len(name) + 128 for name, tensor in weights.items()) + 1024


def vet(update: Update, weights: Weights, training: Training) -> Outcome:
    """Tensors are matched by name, never by position."""
    if _layout(update.delta) != _layout(weights):
        return Outcome.MISSHAPEN
    if update.norm <= training.max_norm * _ROUNDING:
        return Outcome.ACCEPTED
    finite = all(np.isfinite(tensor).all() for tensor in update.delta.values())
    return Outcome.OVER_NORM if finite else Outcome.NOT_FINITE


def _layout(tensors: Weights) -> dict[str, object]:
    return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}


def _bounded(
    read: Callable[[], Iterable[Update]], count: int, settings: Settings
) -> Iterator[Update]:
    """The fixed bounds must suit the largest shop, so alone they let two liars outweigh eight."""
    max_norm, max_count = 0.0, settings.training.max_count
    if count >= PEERS and settings.peer_bounds:
        usual_count, usual_norm = np.median([(min(u.count, max_count), u.norm) for u in read()], 0)
        max_count = min(max_count, int(COUNT_OVER_MEDIAN * usual_count))
        max_norm = NORM_OVER_MEDIAN * float(usual_norm)
    for update in read():
        delta = update.within(max_norm).delta if max_norm else update.delta
        yield Update(delta, min(update.count, max_count))


def aggregate(
    weights: Weights,
    read: Callable[[], Iterable[Update]],
    count: int,
    settings: Settings,
    moments: Weights,
    trained: Collection[str],
) -> tuple[Weights, Weights]:
    """The weights after `count` vetted updates, and the server optimiser's new moments.

    `read` gives the updates one at a time, and may be called twice.
    """
    training = settings.training
    if settings.strategy is Strategy.MEDIAN:
        step = median(read())
    elif settings.strategy is Strategy.TRIMMED_MEAN:
        step = trimmed_mean(read(), settings.trim)
    elif settings.noise:
        step = private_mean(read(), count, training.max_norm, settings.noise)
    else:
        step = weighted_mean(_bounded(read, count, settings))
    if settings.strategy is Strategy.FEDADAM:
        step, moments = fedadam(step, moments, trained, settings.server_rate)
    return {name: (t + step[name]).astype(t.dtype) for name, t in weights.items()}, moments
