"""The settings of a training run."""

from msgspec import Struct

from broker.errors import TillsignError


class Recipe(Struct, frozen=True):
    steps: int = 4000
    learning_rate: float = 2e-3
    width: int = 64
    seed: int = 0
    validation_share: float = 0.25

    def __post_init__(self) -> None:
        for name in ("steps", "learning_rate", "width"):
            if not getattr(self, name) > 0:
                raise TillsignError(f"{name.replace('_', ' ')} must be above 0")
        if self.seed < 0:
            raise TillsignError("the seed must not be negative")
        if not 0 <= self.validation_share < 1:
            raise TillsignError("the validation share must be at least 0, and below 1")
