"""The median of each weight's updates (Yin et al., 2018). It ignores the claimed counts."""

from edge_agent.arrays import Weights
from trainer.coordinator.strategies.strategy import Inputs, Strategy
from trainer.coordinator.strategies.trimmed_mean import TrimmedMean


class Median(Strategy, frozen=True, tag="median"):
    def combine(self, inputs: Inputs) -> tuple[Weights, Weights]:
        return TrimmedMean(trim=0.5).combine(inputs)
