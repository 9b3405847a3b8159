"""The loss of one episode. The gradient graph that tills run is exported from this."""

import torch
from torch import Tensor, nn

from edge_agent.matching.episodes import GENUINE, REFERENCES
from edge_agent.matching.fine_tune import GRADIENT

COST_FLOOR = 1e-3  # keeps the root's slope finite where two steps are equal
THRESHOLD = -0.2
MARGIN = 0.08
SHARPNESS = 24.0


def episode_gaps(embedding: Tensor, paths: Tensor, members: Tensor) -> Tensor:
    """(REFERENCES, SIZE): the cost along each fixed path."""
    steps = paths.shape[0]
    costs = torch.sqrt(2 + COST_FLOOR - 2 * embedding[:steps] @ embedding.T)
    return members[:REFERENCES, :steps] @ (costs * paths) @ members.T


def episode_loss(embedding: Tensor, paths: Tensor, members: Tensor) -> Tensor:
    """Rank genuine queries before the others, and put one threshold between them for everyone."""
    gaps = episode_gaps(embedding, paths, members)
    distances = torch.log(gaps[:, REFERENCES:].mean(0)) - 0.5 * torch.log(gaps[0, 1])
    genuine, others = distances[:GENUINE], distances[GENUINE:]
    ranking = _hinge(genuine[:, None] - others + MARGIN)
    sides = _hinge(genuine - THRESHOLD + MARGIN / 2) + _hinge(THRESHOLD - others + MARGIN / 2)
    return ranking + sides / 2


def episode_step(encoder: nn.Module, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """From an aligned episode and the weights to the loss and its gradients."""
    weights = {name: inputs[name] for name, _ in encoder.named_parameters()}
    embedding = torch.func.functional_call(encoder, weights, (inputs["frames"], inputs["mask"]))
    loss = episode_loss(embedding, inputs["paths"], inputs["members"])
    gradients = zip(weights, torch.autograd.grad(loss, list(weights.values())), strict=True)
    return {"loss": loss} | {GRADIENT + name: gradient for name, gradient in gradients}


def _hinge(excess: Tensor) -> Tensor:
    return torch.nn.functional.softplus(SHARPNESS * excess).mean()
