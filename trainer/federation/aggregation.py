"""Check updates, and combine them into the next weights. No I/O."""

from collections.abc import Collection, Iterable

import numpy as np

from broker.messages import Outcome, Training
from broker.updates import Update
from edge_agent.arrays import Weights
from trainer.federation.privacy import private_mean
from trainer.federation.settings import Settings, Strategy
from trainer.federation.strategies.fedadam import fedadam
from trainer.federation.strategies.fedavg import weighted_mean
from trainer.federation.strategies.robust import median, trimmed_mean

_ROUNDING = 1.001  # a till shortens its update to the bound in float32


def largest_update(weights: Weights) -> int:
    """In bytes: the tensors, their header, and encryption."""
    return sum(tensor.nbytes + len(name) + 128 for name, tensor in weights.items()) + 1024


def vet(update: Update, weights: Weights, training: Training) -> Outcome:
    """Tensors are matched by name, never by position."""
    if _layout(update.delta) != _layout(weights):
        return Outcome.MISSHAPEN
    if not all(np.isfinite(tensor).all() for tensor in update.delta.values()):
        return Outcome.NOT_FINITE
    return Outcome.OVER_NORM if update.norm > training.max_norm * _ROUNDING else Outcome.ACCEPTED


def _layout(tensors: Weights) -> dict[str, object]:
    return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}


def aggregate(
    weights: Weights,
    updates: Iterable[Update],
    count: int,
    settings: Settings,
    moments: Weights,
    trained: Collection[str],
) -> tuple[Weights, Weights]:
    """The weights after `count` vetted updates, and the server optimiser's new moments."""
    training = settings.training
    if settings.strategy is Strategy.MEDIAN:
        step = median(updates)
    elif settings.strategy is Strategy.TRIMMED_MEAN:
        step = trimmed_mean(updates, settings.trim)
    elif settings.noise:
        step = private_mean(updates, count, training.max_norm, settings.noise)
    else:
        step = weighted_mean(Update(u.delta, min(u.count, training.max_count)) for u in updates)
    if settings.strategy is Strategy.FEDADAM:
        step, moments = fedadam(step, moments, trained, settings.server_rate)
    return {name: (t + step[name]).astype(t.dtype) for name, t in weights.items()}, moments
