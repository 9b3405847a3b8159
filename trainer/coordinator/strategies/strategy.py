"""What every strategy is given, and what it must do."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from msgspec import Struct

from broker.protocol.messages import Training
from broker.protocol.updates import Update
from edge_agent.arrays import Weights


class Inputs(NamedTuple):
    read: Callable[[], Iterable[Update]]
    """Gives the round's vetted updates one at a time. It may be called again."""
    size: int
    """How many there are."""
    training: Training
    peer_bounds: bool
    moments: Weights
    """What the strategy returned after the last round. Empty at first."""
    trained: Collection[str]
    """The tensors that have gradients."""


class Strategy(Struct, frozen=True):
    """A subclass's tag is its name, and its fields are its options."""

    def on_tills(self, training: Training) -> Training:
        return training

    def combine(self, inputs: Inputs) -> tuple[Weights, Weights]:
        """The step to add to the weights, and moments to keep for the next round."""
        raise NotImplementedError
