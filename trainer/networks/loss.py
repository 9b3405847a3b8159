"""The loss of one episode. The gradient graph that tills run is exported from this."""

import torch
from torch import Tensor, nn

from edge_agent.learning.episodes import GENUINE, REFERENCES
from edge_agent.learning.fine_tune import GRADIENT
from trainer.networks.networks import EMBEDDING, PenEncoder

COST_FLOOR = 1e-3  # keeps the slope finite where two steps are equal
THRESHOLD = -0.2
MARGIN = 0.08
SHARPNESS = 24.0


def episode_gaps(encoder: nn.Module, embedding: Tensor, paths: Tensor, members: Tensor) -> Tensor:
    """(REFERENCES, SIZE): the mean cost along each fixed path.

    A pen's mean is geometric. An added dot or hook then costs little, while a forgery, which
    is a little off everywhere, still stands out.
    """
    steps, lengths = paths.shape[0], embedding[:1].detach().square().sum()
    squares = 2 * lengths + COST_FLOOR - 2 * embedding[:steps] @ embedding.T

    def mean(costs: Tensor) -> Tensor:
        return members[:REFERENCES, :steps] @ (costs * paths) @ members.T

    if isinstance(encoder, PenEncoder):
        return torch.exp(0.5 * mean(torch.log(squares)))
    return mean(torch.sqrt(squares))


def episode_loss(encoder: nn.Module, embedding: Tensor, paths: Tensor, members: Tensor) -> Tensor:
    """Rank genuine queries before the others, and put one threshold between them for everyone."""
    # A pen's place and order choose the pairs, but stay out of the loss: it does better so.
    gaps = episode_gaps(encoder, embedding[:, :EMBEDDING], paths, members)
    distances = torch.log(gaps[:, REFERENCES:].mean(0)) - 0.5 * torch.log(gaps[0, 1])
    genuine, others = distances[:GENUINE], distances[GENUINE:]
    ranking = _hinge(genuine[:, None] - others + MARGIN)
    sides = _hinge(genuine - THRESHOLD + MARGIN / 2) + _hinge(THRESHOLD - others + MARGIN / 2)
    return ranking + sides / 2


def episode_step(encoder: nn.Module, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """From an aligned episode and the weights to the loss and its gradients."""
    weights = {name: inputs[name] for name, _ in encoder.named_parameters()}
    packed = inputs["frames"], inputs["mask"], inputs["order"]
    embedding = torch.func.functional_call(encoder, weights, packed)
    loss = episode_loss(encoder, embedding, inputs["paths"], inputs["members"])
    gradients = zip(weights, torch.autograd.grad(loss, list(weights.values())), strict=True)
    return {"loss": loss} | {GRADIENT + name: gradient for name, gradient in gradients}


def _hinge(excess: Tensor) -> Tensor:
    return torch.nn.functional.softplus(SHARPNESS * excess).mean()
