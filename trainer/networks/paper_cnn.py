"""The genuine-or-forged classifier of arXiv 2406.06597, and one step of its training."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.arrays import Weights
from edge_agent.features.pen.coordinates import LENGTH
from edge_agent.learning.classifier import RUNNING
from edge_agent.learning.fine_tune import GRADIENT
from trainer.networks.wide_convolution import convolve


class PaperCnn(nn.Module):
    def __init__(self, width: int, kernel: int):
        super().__init__()
        sizes = [2, max(width // 4, 1), max(width // 2, 1), width]
        self.convolutions = nn.ModuleList(
            nn.Conv1d(inputs, outputs, kernel, 2, kernel // 2)
            for inputs, outputs in pairwise(sizes)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(size) for size in sizes[1:])
        self.head = nn.Linear(width * LENGTH // 16, 2)
        self.precision = torch.float32
        """Of the blocks, in training. The weights and statistics stay float32."""

    def forward(self, coordinates: Tensor) -> Tensor:
        """(batch, 2, LENGTH) to two logits."""
        return self.fast(coordinates) if self.training else self.plain(coordinates)

    def plain(self, coordinates: Tensor) -> Tensor:
        hidden = coordinates
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            hidden = torch.relu(norm(convolution(hidden)))
        logits: Tensor = self.head(functional.max_pool1d(hidden, 3, 2, 1).flatten(1))
        return logits

    def fast(self, coordinates: Tensor) -> Tensor:
        """The same, for a batch that repays transforming the kernels."""
        hidden = coordinates.permute(2, 0, 1).to(self.precision)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            assert isinstance(convolution, nn.Conv1d)
            hidden = convolve(convolution, hidden)
            hidden = torch.relu(norm(hidden.flatten(0, 1))).view_as(hidden)
        even, odd = torch.unflatten(hidden, 0, (-1, 2)).transpose(0, 1).contiguous().unbind()
        before = torch.cat([odd[:1], odd[:-1]])
        # The largest of three. Unlike max pooling's, its gradient exports.
        pooled = even + torch.relu(odd - even)
        pooled = pooled + torch.relu(before - pooled)
        logits: Tensor = self.head(pooled.permute(1, 2, 0).flatten(1).float())
        return logits


def quickest_precision(device: str) -> torch.dtype:
    """bfloat16 is emulated, and slow, on a processor that lacks it."""
    native = torch.cuda.is_bf16_supported(False) if device == "cuda" else _cpu_has_bfloat16()
    return torch.bfloat16 if native else torch.float32


def _cpu_has_bfloat16() -> bool:
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * classes).sum(1).mean()


def step(network: nn.Module, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """A `classifier.learner.Step` in torch. The gradient graph is exported from this."""
    weights = {name: inputs[name] for name, _ in network.named_parameters()}
    running = {name: inputs[name].clone() for name, _ in network.named_buffers() if name in inputs}
    counters = {name: t.clone() for name, t in network.named_buffers() if name not in inputs}
    logits = torch.func.functional_call(
        network, weights | running | counters, inputs["coordinates"]
    )
    loss = cross_entropy(logits, inputs["classes"])
    gradients = torch.autograd.grad(loss, list(weights.values()))
    return (
        {"loss": loss}
        | {GRADIENT + name: value for name, value in zip(weights, gradients, strict=True)}
        | {RUNNING + name: value for name, value in running.items()}
    )


class TorchStep:
    """`step` on arrays, which notes each loss."""

    def __init__(self, network: PaperCnn):
        self._network, self._trained = network, dict(network.named_parameters())
        self.losses: list[float] = []

    def __call__(self, inputs: Weights) -> Weights:
        tensors = {
            name: torch.from_numpy(array).requires_grad_(name in self._trained)
            for name, array in inputs.items()
        }
        outputs = step(self._network, tensors)
        self.losses.append(outputs["loss"].item())
        return {name: tensor.detach().numpy() for name, tensor in outputs.items()}
