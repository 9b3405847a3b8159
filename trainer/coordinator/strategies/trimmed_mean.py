"""The trimmed mean of each weight's updates (Yin et al., 2018). It ignores the claimed counts."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from edge_agent.arrays import Weights
from trainer.coordinator.strategies.strategy import Inputs, Strategy


class TrimmedMean(Strategy, frozen=True, tag="trimmed-mean"):
    trim: Annotated[float, Meta(ge=0, lt=0.5)] = 0.2
    """The share to drop from each end, rounded up. The middle always stays."""

    def combine(self, inputs: Inputs) -> tuple[Weights, Weights]:
        deltas = [update.delta for update in inputs.read()]
        cut = min(math.ceil(self.trim * len(deltas) - 1e-9), (len(deltas) - 1) // 2)
        ordered = ((name, np.sort([delta[name] for delta in deltas], axis=0)) for name in deltas[0])
        return {name: t[cut : len(deltas) - cut].mean(axis=0) for name, t in ordered}, {}
