"""What the trainer asks of a network. The module of its name holds a `DESCRIPTION`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from broker.support.errors import TillsignError
from edge_agent.arrays import Floats, Weights
from edge_agent.learning.fine_tune import GRADIENT
from edge_agent.release.spec import Network, Spec
from trainer.corpus.writers import Writer
from trainer.networks.recipe import Layout, Recipe

Tensors = dict[str, Tensor]

_COMMON_SETTINGS = {"seed", "validation_share", "batches"}


@dataclass(frozen=True)
class GraphSource:
    """A torch function that a release carries as an ONNX graph."""

    function: Callable[[Tensors], Tensors]
    """From inputs to outputs, by name. `encoder` and `gradient` also get the weights."""
    example: Callable[[np.random.Generator, Any], Weights]
    """Random inputs of one of `sizes`."""
    sizes: Sequence[Any]
    """The first is traced, so its free axes must be longer than 1. Export checks them all."""
    free_axes: Mapping[str, list[int]] = field(default_factory=dict)
    """For inputs that vary along other axes than just the first."""
    unchecked: Sequence[str] = ()
    """Outputs that hold only rounding error."""


class Encoder(nn.Module, ABC):
    """The layers whose weights a release holds."""

    @abstractmethod
    def graphs(self) -> dict[str, GraphSource]:
        """`encoder`, any that its matcher needs, and `gradient` if tills can fine-tune it."""

    def tensors(self) -> Tensors:
        """The parameters and running statistics, but no step counter."""
        return {n: t for n, t in self.state_dict(keep_vars=True).items() if t.is_floating_point()}

    def arrays(self) -> Weights:
        return {name: t.detach().cpu().numpy().copy() for name, t in self.tensors().items()}

    def embed(self, inputs: Tensors) -> Tensors:
        """`forward`, with the weights among the inputs."""
        weights = {name: inputs[name] for name in self.tensors()}
        rest = {name: tensor for name, tensor in inputs.items() if name not in weights}
        return {"embedding": torch.func.functional_call(self, weights, kwargs=rest)}

    def gradients(self, loss: Tensor, inputs: Tensors) -> Tensors:
        """A gradient graph's outputs, for the weights among the inputs."""
        names = [name for name, _ in self.named_parameters()]
        found = torch.autograd.grad(loss, [inputs[name] for name in names])
        return {"loss": loss} | {GRADIENT + n: g for n, g in zip(names, found, strict=True)}


@dataclass(frozen=True)
class Setup:
    recipe: Recipe
    spec: Spec
    writers: Sequence[Writer]
    device: str
    graph: Callable[[str], bytes]
    """Exports one of the encoder's graphs."""


class Method(nn.Module, ABC):
    """How an encoder is trained: its batches, loss, optimiser and schedule."""

    MAX_GRADIENT_NORM = 1.0

    def __init__(self, setup: Setup):
        super().__init__()
        self._setup = setup
        self.encoder = new_encoder(setup.recipe.layout).to(setup.device)
        self.heads = nn.ModuleDict()
        """Layers that only training needs."""
        self.mixed = setup.device == "cuda" and torch.cuda.is_bf16_supported(False)

    @abstractmethod
    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        """The loss of the batch with that number."""

    def rate(self, step: int, steps: int) -> float:
        """As a share of the peak learning rate."""
        return 1.0

    def optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(parameters, weight_decay=0.05, fused=True)

    def weights(self) -> Weights:
        """What a checkpoint and a release hold."""
        return self.encoder.arrays()

    def load(self, weights: Weights) -> None:
        try:
            upgraded = describe(self._setup.recipe.network).upgraded(weights)
            self.encoder.load_state_dict(tensors(upgraded))
        except RuntimeError as error:
            raise TillsignError(
                "the weights do not fit this network; check --network and --width"
            ) from error

    def _encode(self, **inputs: Floats) -> Tensor:
        """Only the encoder runs in mixed precision: a loss needs all its digits."""
        with torch.autocast(self._setup.device, torch.bfloat16, enabled=self.mixed):
            encoded: Tensor = self.encoder(**tensors(inputs, self._setup.device))
        return encoded.float()


@dataclass(frozen=True)
class Description:
    encoder: Callable[[Layout], Encoder]
    method: Callable[[Setup], Method]
    defaults: dict[str, Any]
    """Its recipe: the steps, learning rate and width, and any setting that only some read."""
    upgraded: Callable[[Weights], Weights] = lambda arrays: arrays
    """Fits weights, or an optimiser's state, of an earlier preprocessing to the latest."""


def describe(network: Network) -> Description:
    description: Description = import_module(f"trainer.networks.{network.name.lower()}").DESCRIPTION
    return description


def new_encoder(layout: Layout) -> Encoder:
    return describe(layout.network).encoder(layout)


def recipe_for(network: Network, **settings: Any) -> Recipe:
    """The network's default recipe, with the settings that are not None."""
    defaults = describe(network).defaults
    given = {name: value for name, value in settings.items() if value is not None}
    if ignored := given.keys() - defaults.keys() - _COMMON_SETTINGS:
        raise TillsignError(f"the {network} network has no setting {', '.join(sorted(ignored))}")
    return Recipe(network, **defaults | given)


def tensors(arrays: Weights, device: str = "cpu") -> Tensors:
    here = {name: torch.as_tensor(array) for name, array in arrays.items()}
    if device == "cpu":
        return here
    # Any other copy would wait until the GPU had finished the step before.
    return {name: t.pin_memory().to(device, non_blocking=True) for name, t in here.items()}
