"""A network before calibration: what it is, its graphs, and its weights."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import safetensors.numpy
from msgspec import Struct

from broker.protocol.messages import Training, decode, encode
from edge_agent.arrays import Weights
from edge_agent.augment.augmenters import Augmentation
from edge_agent.errors import ReleaseError
from edge_agent.features.frontend import Frontend, frontend_of
from edge_agent.signatures.kinds import Modality


class Traits(NamedTuple):
    """What a till must know of a network. The rest is in the release, or in `trainer.networks`."""

    modality: Modality
    matcher: str
    """The module of `edge_agent.matchers` that runs it."""
    learner: str | None = None
    """The module of `edge_agent.learning` that fine-tunes it."""
    augmenters: tuple[str, ...] = ()
    """Those that suit it. `tune` takes the first by default."""
    verifies: bool = True
    """Whether it compares a query with the claimed customer's references."""
    training: Training = Training()
    """A round's default settings."""


# The rounds of paper-cnn, as in its paper. Its running variances outgrow any usual norm bound.
_SGD = Training(epochs=15, batch_size=32, max_norm=1e6)
_ADAPTIVE = Training(epochs=4, batch_size=32, max_norm=100.0)


class Network(StrEnum):
    """The list of networks. Each has a module of its name in `trainer.networks`."""

    PEN = "pen", Traits(Modality.PEN, "elastic", "elastic", augmenters=("pen",))
    IMAGE = "image", Traits(Modality.IMAGE, "elastic", "elastic", augmenters=("duplicator",))
    SIGNET = "signet", Traits(Modality.IMAGE, "svm", augmenters=("duplicator", "filter"))
    PAPER_CNN = (
        "paper-cnn",
        Traits(Modality.PEN, "classifier", "classifier", verifies=False, training=_SGD),
    )
    VELOCITY_CNN = (
        "velocity-cnn",
        Traits(Modality.PEN, "classifier", "velocity", verifies=False, training=_ADAPTIVE),
    )

    traits: Traits
    modality: Modality
    verifies: bool

    def __new__(cls, name: str, *traits: Traits) -> Self:
        member = str.__new__(cls, name)
        member._value_, member.traits = name, traits[0]
        member.modality, member.verifies = member.traits.modality, member.traits.verifies
        return member


class Spec(Struct, frozen=True):
    network: Network
    preprocessing: int
    augmentation: Augmentation | None = None

    def __post_init__(self) -> None:
        augmenter = self.augmentation and self.augmentation.augmenter
        if augmenter and augmenter not in self.network.traits.augmenters:
            raise ReleaseError(
                f"the {augmenter} augmenter does not suit the {self.network} network; it takes "
                + " or ".join(
                    network for network in Network if augmenter in network.traits.augmenters
                )
            )

    @property
    def modality(self) -> Modality:
        return self.network.modality

    @property
    def frontend(self) -> Frontend:
        return frontend_of(self.modality, self.preprocessing)

    def check_preprocessing(self) -> None:
        frontend_of(self.modality, self.preprocessing)


def new_spec(network: Network, augmentation: Augmentation | None = None) -> Spec:
    return Spec(network, frontend_of(network.modality).PREPROCESSING, augmentation)


@dataclass(frozen=True, eq=False)
class Model:
    """The graphs take the weights as inputs."""

    spec: Spec
    graphs: dict[str, bytes]
    weights: Weights

    def with_weights(self, weights: Weights) -> "Model":
        return replace(self, weights=weights)

    def with_augmentation(self, augmentation: Augmentation | None) -> "Model":
        return replace(self, spec=Spec(self.spec.network, self.spec.preprocessing, augmentation))

    def to_bytes(self) -> bytes:
        """What a round sends to the tills."""
        graphs = dict(sorted(self.graphs.items()))
        return encode(_Model(self.spec, graphs, safetensors.numpy.save(self.weights)))


class _Model(Struct):
    spec: Spec
    graphs: dict[str, bytes]
    weights: bytes


def parse_model(data: bytes) -> Model:
    held = decode(data, _Model)
    held.spec.check_preprocessing()
    return Model(held.spec, held.graphs, safetensors.numpy.load(held.weights))
