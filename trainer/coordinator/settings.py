"""How the coordinator runs its rounds."""

from enum import StrEnum

import msgspec
from msgspec import Struct

from broker.protocol.messages import Training
from broker.support.errors import TillsignError
from edge_agent.release.spec import Network


class Strategy(StrEnum):
    FEDAVG = "fedavg"
    FEDPROX = "fedprox"
    FEDADAM = "fedadam"
    TRIMMED_MEAN = "trimmed-mean"
    MEDIAN = "median"


def default_training(network: Network) -> Training:
    """`paper-cnn` trains as in its paper. Its running variances outgrow any usual norm bound."""
    return Training() if network.verifies else Training(15, 32, max_norm=1e6)


class Settings(Struct, frozen=True):
    training: Training = Training()
    strategy: Strategy = Strategy.FEDAVG
    tills: int = msgspec.field(default=100, name="devices")
    """The most tills that a round invites."""
    quorum: int = 3
    deadline: float = 900.0
    interval: float = 3600.0
    """Seconds from the end of a round to the start of the next."""
    central_epochs: int = 1
    trim: float = 0.2
    server_rate: float = 0.003
    """FedAdam's step."""
    noise: float = 0.0
    """Differential privacy: the noise's standard deviation, over the norm bound."""
    seed: int | None = None
    peer_bounds: bool = True
    """Bound each update by the round's medians. Without that, the mean is plain FedAvg."""

    def __post_init__(self) -> None:
        try:
            msgspec.convert(msgspec.to_builtins(self.training), Training)
        except msgspec.ValidationError as error:
            raise TillsignError(f"a training setting is out of range: {error}") from error
        robust = self.strategy in (Strategy.TRIMMED_MEAN, Strategy.MEDIAN)
        rules = {
            "the quorum must be from 1 to the number of tills": 1 <= self.quorum <= self.tills,
            "the deadline must be above 0": self.deadline > 0,
            "the interval, central epochs and noise must not be negative": (
                self.interval >= 0 and self.central_epochs >= 0 and self.noise >= 0
            ),
            "the trimmed share must be at least 0, and below 0.5": 0 <= self.trim < 0.5,
            "the server rate must be above 0": self.server_rate > 0,
            f"differential privacy needs a mean, not {self.strategy}": not (self.noise and robust),
        }
        for rule, holds in rules.items():
            if not holds:
                raise TillsignError(rule)
