"""What a round asks of any way of fine-tuning."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from broker.protocol.messages import Training
from edge_agent.arrays import Weights
from edge_agent.learning.episodes import Signer

GRADIENT = "grad/"
"""Before a weight's name, it names that output of the gradient graph."""


def count_signatures(signers: Sequence[Signer]) -> int:
    return sum(len(signer.genuine) + len(signer.forged) for signer in signers)


class Learner(Protocol):
    trained: list[str]
    """The weights that have a gradient."""

    def fine_tune(
        self,
        start: Weights,
        signers: Sequence[Signer],
        training: Training,
        rng: np.random.Generator,
        cancelled: Callable[[], bool] = ...,
    ) -> Weights: ...
