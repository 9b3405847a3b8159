"""paper-cnn's layers, with our recipe. Its graphs carry the recipe to the tills."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.features.pen.coordinates import LENGTH
from edge_agent.learning.velocity import VelocityLearner
from trainer.networks.description import Description, Tensors
from trainer.networks.paper_cnn import Classification, PaperCnn, cross_entropy

# Standard deviations: of a linear change of the page, of the log of the pace overall and in a
# slow wave, and of the start in samples.
AFFINE, PACE, WAVE, SHIFT = 0.1, 0.05, 0.1, 3.0
SMOOTHING, DECAY = 0.05, 0.3
LOGIT_SCALE = 0.1
"""The head adds up thousands of positive values, so one adaptive step would swing it wildly."""


class VelocityCnn(PaperCnn):
    LEARNER = VelocityLearner

    def forward(self, coordinates: Tensor, noise: Tensor | None = None) -> Tensor:
        """`noise` is standard normal, and varies each signature for training."""
        written = coordinates[:, :, 1:].abs().sum(1, keepdim=True).sign()
        moves = functional.pad((coordinates[:, :, 1:] - coordinates[:, :, :-1]) * written, (0, 1))
        if noise is not None:
            moves = _varied(moves, noise)
        # By the root of the speed, or the jumps between strokes would drown the strokes.
        speed = moves.square().sum(1, keepdim=True).sqrt()
        return LOGIT_SCALE * super().forward(moves * (30 / (speed + 0.01)).sqrt())

    def loss(self, batch: Tensors, weights: Tensors) -> Tensor:
        inputs = batch["coordinates"], batch["noise"]
        logits = torch.func.functional_call(self, weights, inputs)
        return cross_entropy(logits, batch["classes"] * (1 - 2 * SMOOTHING) + SMOOTHING)

    def step(self, inputs: Tensors) -> Tensors:
        """Batch norm is frozen: a till's few writers would each be judged against the others."""
        self.norms.eval()
        return super().step(inputs)


def _varied(moves: Tensor, noise: Tensor) -> Tensor:
    """The same strokes on another day: a little turned, stretched, hurried and late."""
    # In float32, two runtimes would add up the pace to different places.
    overall, frequency, phase, late = torch.split(noise[:, 4:, None].double(), 1, 1)
    time = torch.arange(LENGTH, dtype=torch.float64, device=noise.device)
    pace = torch.exp(PACE * overall + WAVE * torch.sin(0.04 * frequency * time + 9 * phase))
    at = (pace.cumsum(2) - pace + SHIFT * late + 1).clamp(0, LENGTH + 1).expand(-1, 2, -1)
    padded, before = functional.pad(moves, (1, 2)), at.long()
    first, second = padded.gather(2, before), padded.gather(2, before + 1)
    moves = (first + (second - first) * (at - before).float()) * pace.float()
    return moves + AFFINE * noise[:, :4].reshape(-1, 2, 2) @ moves


class Annealed(Classification):
    """With weight decay, and a rate that falls to nothing."""

    def rate(self, step: int, steps: int) -> float:
        return 0.5 + 0.5 * math.cos(math.pi * step / steps)

    def optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(parameters, weight_decay=DECAY, fused=True)


DESCRIPTION = Description(
    lambda layout: VelocityCnn(layout.width, layout.kernel),
    Annealed,
    {"steps": 6400, "learning_rate": 0.005, "width": 128, "kernel": 61},
)
