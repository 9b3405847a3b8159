"""FedAdam (Reddi et al., 2021): the mean update is the gradient of a server optimiser."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from edge_agent.arrays import Weights
from trainer.coordinator.strategies.fedavg import FedAvg
from trainer.coordinator.strategies.strategy import Inputs

BETA_1, BETA_2, ADAPTIVITY = 0.9, 0.99, 1e-3


class FedAdam(FedAvg, frozen=True, tag="fedadam"):
    server_rate: Annotated[float, Meta(gt=0, le=1e6)] = 0.003

    def combine(self, inputs: Inputs) -> tuple[Weights, Weights]:
        """Running statistics keep their plain mean: momentum could take a variance below zero."""
        step, moments = super().combine(inputs)
        for name in inputs.trained:
            mean, held = step[name], inputs.moments
            first = BETA_1 * held.get(f"first/{name}", 0) + (1 - BETA_1) * mean
            second = BETA_2 * held.get(f"second/{name}", 0) + (1 - BETA_2) * mean**2
            step[name] = self.server_rate * first / (np.sqrt(second) + ADAPTIVITY)
            moments |= {f"first/{name}": first, f"second/{name}": second}
        return step, moments
