"""A round's model as a change from the last round's, at 4 bits a weight."""

import math

from broker.protocol.messages import decode, encode
from broker.protocol.updates import Encoded, Update, quantise_update
from edge_agent.arrays import Weights
from edge_agent.release.spec import Model

LARGEST_STEP = 0.25
"""As a share of the weights' size. Rounding errs by a tenth of a change."""


def change_between(base: Model, model: Model) -> bytes | None:
    """None unless the two differ in their weights' values alone, and by a step of training."""
    if _frame(base) != _frame(model):
        return None
    delta: Weights = {name: tensor - base.weights[name] for name, tensor in model.weights.items()}
    if not _size(delta) <= LARGEST_STEP * _size(base.weights):
        return None
    return encode(quantise_update(Update(delta, 1), math.inf)[0])


def changed(base: Model, change: bytes) -> Model:
    """Only float32 products and sums, so the coordinator and every till get the same bits."""
    delta = decode(change, Encoded).decoded().delta
    return base.with_weights({name: tensor + delta[name] for name, tensor in base.weights.items()})


def _size(weights: Weights) -> float:
    """Of the tensors that are quantised."""
    return Update({name: tensor for name, tensor in weights.items() if tensor.ndim > 1}, 1).norm


def _frame(model: Model) -> object:
    return model.spec, model.graphs, {n: (t.shape, t.dtype) for n, t in model.weights.items()}
