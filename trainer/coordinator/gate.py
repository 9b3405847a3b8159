"""The release gate: the rule by which a round's model is released, or is not."""

from collections.abc import Iterable
from dataclasses import dataclass

Errors = dict[str, float]
"""Validation error rates by name. `OVERALL` is always there."""

OVERALL = "overall"
KIND_TOLERANCE = 0.02
"""How far one kind's error may rise above its best ever, while the overall error is no worse."""


@dataclass(frozen=True)
class Candidate:
    """A release file that has not met the gate yet."""

    release: bytes
    name: str
    errors: Errors


def objection(errors: Errors, released: Iterable[Errors]) -> str | None:
    """Why a candidate must not ship. The bar is the best so far, so losses cannot add up."""
    earlier = list(released)
    for name, error in errors.items():
        best = min((release[name] for release in earlier if name in release), default=error)
        if not error <= best + (0 if name == OVERALL else KIND_TOLERANCE):
            return f"its {name} error is {error:.2%}, and the best release's {best:.2%}"
    return None
