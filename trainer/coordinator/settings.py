"""How the coordinator runs its rounds."""

import math

import msgspec
from msgspec import Struct

from broker.protocol.messages import Training
from broker.support.errors import TillsignError
from trainer.coordinator.strategies import AnyStrategy
from trainer.coordinator.strategies.fedavg import FedAvg


class Settings(Struct, frozen=True):
    training: Training = Training()
    strategy: AnyStrategy = FedAvg()
    tills: int = 100
    """The most tills that a round invites."""
    quorum: int = 3
    deadline: float = 900.0
    interval: float = 3600.0
    """Seconds from the end of a round to the start of the next."""
    central_epochs: int = 1
    seed: int | None = None
    peer_bounds: bool = True
    """Bound each update by the round's medians. Without that, the mean is plain FedAvg."""
    survey_every: int = 1
    """Rounds of training for each model that is put to the tills' drills."""
    least_tills: int | None = None
    """That must report, to pass a model or loosen a threshold. None goes by the fleet's size."""

    @property
    def noise(self) -> float:
        return self.strategy.noise if isinstance(self.strategy, FedAvg) else 0.0

    def __post_init__(self) -> None:
        try:
            msgspec.convert(msgspec.to_builtins(self.training), Training)
        except msgspec.ValidationError as error:
            raise TillsignError(f"a training setting is out of range: {error}") from error
        rules = {
            "the quorum must be from 1 to --devices": 1 <= self.quorum <= self.tills,
            "the deadline must be above 0, and finite": 0 < self.deadline < math.inf,
            "the interval must be at least 0, and finite": 0 <= self.interval < math.inf,
            "the central epochs must not be negative": self.central_epochs >= 0,
            "--survey-every must be at least 1": self.survey_every >= 1,
        }
        for rule, holds in rules.items():
            if not holds:
                raise TillsignError(rule)
