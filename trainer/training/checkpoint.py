"""A training run on disk: one safetensors file, with the run's facts in its header."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors.numpy
from msgspec import Struct

from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.arrays import Weights
from edge_agent.augment.augmenters import Augmentation
from edge_agent.release.spec import Model, Spec, new_spec
from trainer.export.graphs import graphs_of
from trainer.networks.description import describe
from trainer.networks.recipe import Recipe

_FILE = "checkpoint.safetensors"
_WEIGHTS, _STATE = "weights/", "state/"


class Run(Struct, frozen=True):
    recipe: Recipe
    paths: list[str]
    """Where the corpora were, so that `export` finds the validation writers."""
    corpora: list[str]
    seen: list[str]
    """The hashes of the writers that were trained on."""
    step: int = 0
    augmentation: Augmentation | None = None
    tuned_on: list[str] = msgspec.field(default_factory=list)

    @property
    def spec(self) -> Spec:
        return new_spec(self.recipe.network, self.augmentation)


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    weights: Weights
    state: Weights
    """What only resuming needs."""

    def exported(self, gradient: bool = True) -> Model:
        return Model(self.run.spec, graphs_of(self.run.recipe.layout, gradient), self.weights)

    def save(self, folder: Path) -> None:
        tensors = {_WEIGHTS + name: value for name, value in self.weights.items()}
        tensors |= {_STATE + name: value for name, value in self.state.items()}
        header = {"run": msgspec.json.encode(self.run).decode()}
        write_atomically(folder / _FILE, safetensors.numpy.save(tensors, header))


def has_checkpoint(folder: Path) -> bool:
    return (folder / _FILE).exists()


def load_checkpoint(folder: Path) -> Checkpoint:
    if not has_checkpoint(folder):
        raise TillsignError(f"{folder} holds no training run: it has no {_FILE}")
    try:
        with safetensors.safe_open(folder / _FILE, "numpy") as file:
            run = msgspec.json.decode(file.metadata()["run"], type=Run)
        tensors = safetensors.numpy.load_file(folder / _FILE)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise TillsignError(f"{folder / _FILE} is damaged: {error}") from error
    tensors = describe(run.recipe.network).upgraded(tensors)
    weights, state = (
        {name.removeprefix(prefix): v for name, v in tensors.items() if name.startswith(prefix)}
        for prefix in (_WEIGHTS, _STATE)
    )
    return Checkpoint(run, weights, state)
