"""The settings of a training run."""

from msgspec import Struct

from broker.support.errors import TillsignError
from edge_agent.release.spec import Network


class Layout(Struct, frozen=True):
    """What sets a network's shapes."""

    network: Network
    width: int
    kernel: int


class Recipe(Struct, frozen=True):
    network: Network
    steps: int
    learning_rate: float
    width: int
    seed: int = 0
    validation_share: float = 0.25
    batches: int = 1
    """For each step. Under `torchrun`, each process takes a share."""
    kernel: int = 61
    """Only for a network whose description has a default for it."""

    def __post_init__(self) -> None:
        for name in ("steps", "learning_rate", "width", "batches"):
            if not getattr(self, name) > 0:
                raise TillsignError(f"{name.replace('_', ' ')} must be above 0")
        if self.seed < 0:
            raise TillsignError("the seed must not be negative")
        if not 0 <= self.validation_share < 1:
            raise TillsignError("the validation share must be at least 0, and below 1")

    @property
    def layout(self) -> Layout:
        return Layout(self.network, self.width, self.kernel)
