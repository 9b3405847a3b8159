"""The settings of a training run."""

from msgspec import Struct

from broker.support.errors import TillsignError
from edge_agent.release.spec import Network
from trainer.overrides import overridden


class Layout(Struct, frozen=True):
    """What sets a network's shapes."""

    network: Network
    width: int
    kernel: int
    """Of `paper-cnn`."""


class Recipe(Struct, frozen=True):
    network: Network = Network.PEN
    steps: int = 12_000
    learning_rate: float = 2e-3
    width: int = 64
    seed: int = 0
    validation_share: float = 0.25
    batches: int = 1
    """For each step. Under `torchrun`, each process takes a share."""
    kernel: int = 61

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


_DEFAULTS = {
    Network.PEN: Recipe(),
    Network.IMAGE: Recipe(Network.IMAGE, steps=8000, width=128),
    Network.SIGNET: Recipe(Network.SIGNET, steps=4500, learning_rate=1e-3, width=24),
    # 200 epochs of the paper's 2,560 signatures.
    Network.PAPER_CNN: Recipe(Network.PAPER_CNN, steps=3200, learning_rate=0.01, width=128),
}


def recipe_for(network: Network, *settings: float | None) -> Recipe:
    """The network's default recipe, with the settings that are not None, in the fields' order."""
    return overridden(_DEFAULTS[network], [network, *settings])
