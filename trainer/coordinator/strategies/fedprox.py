"""FedProx (Li et al., 2020): FedAvg, with each till pulled back towards the round's weights."""

from typing import Annotated

from msgspec import Meta, structs

from broker.protocol.messages import Training
from trainer.coordinator.strategies.fedavg import FedAvg


class FedProx(FedAvg, frozen=True, tag="fedprox"):
    proximal: Annotated[float, Meta(ge=0, le=1e3)] = 0.1

    def on_tills(self, training: Training) -> Training:
        return structs.replace(training, proximal=self.proximal)
