"""FedAvgM (Hsu et al., 2019): each step is the mean update, plus a share of the last step."""

from typing import Annotated

from msgspec import Meta

from edge_agent.arrays import Weights
from trainer.coordinator.strategies.fedavg import FedAvg
from trainer.coordinator.strategies.strategy import Inputs


class FedAvgM(FedAvg, frozen=True, tag="fedavgm"):
    momentum: Annotated[float, Meta(ge=0, lt=1)] = 0.7
    server_rate: Annotated[float, Meta(gt=0, le=1e6)] = 1.0

    def combine(self, inputs: Inputs) -> tuple[Weights, Weights]:
        """Running statistics keep their plain mean: momentum could take a variance below zero."""
        step, moments = super().combine(inputs)
        for name in inputs.trained:
            velocity = step[name] + self.momentum * inputs.moments.get(f"velocity/{name}", 0)
            step[name], moments[f"velocity/{name}"] = self.server_rate * velocity, velocity
        return step, moments
