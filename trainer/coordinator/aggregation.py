"""Check updates, and combine them into the next weights. No I/O."""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from broker.protocol.messages import Outcome, Training
from broker.protocol.updates import Update
from edge_agent.arrays import Weights
from trainer.coordinator.settings import Settings
from trainer.coordinator.strategies.strategy import Inputs

_ROUNDING = 1.001  # a till shortens its update to the bound in float32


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


def aggregate(
    weights: Weights,
    read: Callable[[], Iterable[Update]],
    count: int,
    settings: Settings,
    moments: Weights,
    trained: Collection[str],
) -> tuple[Weights, Weights]:
    """The weights after `count` vetted updates, and the server optimiser's new moments."""
    inputs = Inputs(read, count, settings.training, settings.peer_bounds, moments, trained)
    step, moments = settings.strategy.combine(inputs)
    return {name: (t + step[name]).astype(t.dtype) for name, t in weights.items()}, moments
