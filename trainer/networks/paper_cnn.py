"""The genuine-or-forged classifier of arXiv 2406.06597."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.arrays import Weights
from edge_agent.features.pen.coordinates import LENGTH
from edge_agent.learning.classifier import RUNNING, ClassifierLearner, labelled
from edge_agent.learning.fine_tune import GRADIENT
from trainer.corpus.writers import CorpusError
from trainer.networks.description import Description, Encoder, GraphSource, Method, Setup, Tensors
from trainer.networks.wide_convolution import convolve


class PaperCnn(Encoder):
    LEARNER = ClassifierLearner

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

    def loss(self, batch: Tensors, weights: Tensors) -> Tensor:
        """`weights` stand in for the network's own."""
        logits = torch.func.functional_call(self, weights, batch["coordinates"])
        return cross_entropy(logits, batch["classes"])

    def step(self, inputs: Tensors) -> Tensors:
        """From a batch and the weights to the loss, the gradients and the running statistics."""
        weights = {name: inputs[name] for name, _ in self.named_parameters()}
        # Batch norm updates these in place.
        buffers = {name: inputs.get(name, held).clone() for name, held in self.named_buffers()}
        loss = self.loss(inputs, weights | buffers)
        running = {RUNNING + name: value for name, value in buffers.items() if name in inputs}
        return self.gradients(loss, inputs) | running

    def graphs(self) -> dict[str, GraphSource]:
        def queries(rng: np.random.Generator, count: int) -> Weights:
            return {"coordinates": rng.random((count, 2, LENGTH), np.float32) - 0.5}

        def batch(rng: np.random.Generator, count: int) -> Weights:
            # Soft, since a sure and right network would leave no gradient to compare.
            classes = rng.dirichlet([1, 1], count).astype("f")
            noise = rng.standard_normal((count, self.LEARNER.NOISE), np.float32)
            return queries(rng, count) | {"classes": classes, "noise": noise}

        # Batch norm cancels a convolution's bias.
        cancelled = [f"{GRADIENT}convolutions.{n}.bias" for n in range(len(self.convolutions))]
        return {
            "encoder": GraphSource(self.embed, queries, [11, 1, 16]),
            "gradient": GraphSource(self.step, batch, [11, 1, 3], unchecked=cancelled),
        }


def quickest_precision(device: str) -> torch.dtype:
    """bfloat16 is emulated, and slow, on a processor that lacks it."""
    cpu = torch.cpu.get_capabilities()
    native = cpu.get("avx512_bf16") or cpu.get("amx_bf16")
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(False)
    return torch.bfloat16 if native else torch.float32


def cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * classes).sum(1).mean()


class Classification(Method):
    """Genuine or forged, in shuffled epochs, by Adamax at a constant rate."""

    BATCH = 160
    MAX_GRADIENT_NORM = math.inf
    encoder: PaperCnn

    def __init__(self, setup: Setup):
        super().__init__(setup)
        writers, device = setup.writers, setup.device
        if not any(writer.forged for writer in writers):
            raise CorpusError("paper-cnn learns from forgeries, and these writers have none")
        self.encoder.precision, self._seed = quickest_precision(device), setup.recipe.seed
        self._coordinates, self._classes = (
            torch.tensor(a, device=device) for a in labelled(writers)
        )

    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        epoch, part = divmod(number, math.ceil(len(self._classes) / self.BATCH))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._classes))
        chosen = order[part * self.BATCH :][: self.BATCH]
        noise = rng.standard_normal((len(chosen), self.encoder.LEARNER.NOISE), np.float32)
        rows, drawn = (
            torch.from_numpy(array).to(self._setup.device, non_blocking=True)
            for array in (chosen, noise)
        )
        batch = {"coordinates": self._coordinates[rows], "classes": self._classes[rows]}
        return self.encoder.loss(batch | {"noise": drawn}, {})

    def optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adamax(parameters)


DESCRIPTION = Description(
    lambda layout: PaperCnn(layout.width, layout.kernel),
    Classification,
    # The steps are 200 epochs of the paper's 2,560 signatures.
    {"steps": 3200, "learning_rate": 0.01, "width": 128, "kernel": 61},
)
