"""A network before calibration: what it is, its graphs, and its weights."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

import safetensors.numpy
from msgspec import Meta, Struct

from broker.protocol.messages import decode, encode
from edge_agent.arrays import Weights
from edge_agent.errors import ReleaseError
from edge_agent.features.frontend import frontend_of
from edge_agent.signatures.kinds import Modality

Ranges = dict[str, tuple[float, float]]
"""For each of an augmenter's parameters, the least and the most that it is drawn from."""


class Network(StrEnum):
    PEN = "pen"
    IMAGE = "image"
    SIGNET = "signet"
    PAPER_CNN = "paper-cnn"

    @property
    def modality(self) -> Modality:
        return Modality.PEN if self in (Network.PEN, Network.PAPER_CNN) else Modality.IMAGE

    @property
    def verifies(self) -> bool:
        """Whether it compares a query with the claimed customer's references."""
        return self is not Network.PAPER_CNN


class AugmenterName(StrEnum):
    DUPLICATOR = "duplicator"
    FILTER = "filter"
    PEN = "pen"

    def suits(self, network: Network) -> bool:
        if self is AugmenterName.FILTER:  # it needs one feature vector for a whole signature
            return network is Network.SIGNET
        if self is AugmenterName.PEN:
            return network is Network.PEN
        return network.modality is Modality.IMAGE


class Augmentation(Struct, frozen=True):
    augmenter: AugmenterName
    ranges: Ranges
    training: bool = False
    """The network was trained with it, so tills fine-tune with it too."""
    duplicates: Annotated[int, Meta(ge=0, le=32)] = 0
    """For each reference of a small enrolment."""


class Spec(Struct, frozen=True):
    network: Network
    preprocessing: int
    augmentation: Augmentation | None = None

    def __post_init__(self) -> None:
        if self.augmentation and not (augmenter := self.augmentation.augmenter).suits(self.network):
            raise ReleaseError(
                f"the {augmenter} augmenter does not suit the {self.network} network; it takes "
                + " or ".join(network for network in Network if augmenter.suits(network))
            )

    @property
    def modality(self) -> Modality:
        return self.network.modality

    def check_preprocessing(self) -> None:
        if self.preprocessing != (ours := frontend_of(self.modality).PREPROCESSING):
            raise ReleaseError(
                f"the model needs {self.modality} preprocessing {self.preprocessing}, "
                f"and this tillsign has {ours}"
            )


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
