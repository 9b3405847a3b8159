"""What the rounds need to know about a particular network, and the rule for releasing it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from broker.protocol.messages import Training
from edge_agent.release.spec import Model

Errors = dict[str, float]
"""Validation error rates by name. `OVERALL` is always there."""

OVERALL = "overall"
SLACK = 0.02
"""How far one part may fall behind its best ever, while the whole is no worse."""


@dataclass(frozen=True)
class Candidate:
    release: bytes
    name: str
    errors: Errors


class Steward(Protocol):
    """The coordinator's own data, and its knowledge of the network."""

    basis: str
    """Changes when errors measured before can no longer be compared with new ones."""

    @property
    def trained(self) -> Collection[str]:
        """The weights that have gradients."""

    def unpack(self, release: bytes) -> Model: ...

    def train(self, model: Model, training: Training, rng: np.random.Generator) -> Model: ...

    def appraise(self, model: Model) -> Candidate:
        """Measure the model, recalibrate it, and pack it as a release."""


def objection(errors: Errors, released: Iterable[Errors]) -> str | None:
    """Why a candidate must not ship. The bar is the best so far, so losses cannot add up."""
    earlier = list(released)
    for name, error in errors.items():
        best = min((release[name] for release in earlier if name in release), default=error)
        if not error <= best + (0 if name == OVERALL else SLACK):
            return f"its {name} error is {error:.2%}, and the best release's {best:.2%}"
    return None
