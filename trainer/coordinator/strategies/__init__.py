"""Ways to combine a round's updates into one step. Each is a file, and is listed here."""

from typing import get_args

import msgspec

from broker.support.errors import TillsignError
from trainer.coordinator.strategies.fedadam import FedAdam
from trainer.coordinator.strategies.fedavg import FedAvg
from trainer.coordinator.strategies.fedavgm import FedAvgM
from trainer.coordinator.strategies.fedprox import FedProx
from trainer.coordinator.strategies.median import Median
from trainer.coordinator.strategies.trimmed_mean import TrimmedMean

AnyStrategy = FedAvg | FedAvgM | FedProx | FedAdam | TrimmedMean | Median
STRATEGIES = {kind.__struct_config__.tag: kind for kind in get_args(AnyStrategy)}


def choose(name: str, options: dict[str, object]) -> AnyStrategy:
    """An option that the strategy would ignore is an error."""
    if name not in STRATEGIES:
        raise TillsignError(f"there is no strategy {name!r}; choose from {', '.join(STRATEGIES)}")
    if ignored := ", ".join(options.keys() - STRATEGIES[name].__struct_fields__):
        raise TillsignError(f"the {name} strategy has no use for {ignored.replace('_', '-')}")
    try:
        return msgspec.convert(options, STRATEGIES[name], strict=False)  # type: ignore[no-any-return]
    except msgspec.ValidationError as error:
        raise TillsignError(f"an option of {name} is out of range: {error}") from error
