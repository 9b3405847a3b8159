"""The release gate: the rule by which a round's model is released, or is not."""

from collections.abc import Iterable
from dataclasses import dataclass

Errors = dict[str, float]
"""Validation error rates by name. `OVERALL` is there unless nothing was measured."""

OVERALL, STRANGERS = "overall", "strangers"
GATE_REFERENCES = (1, 3, 5)
KIND_TOLERANCE = 0.02
"""How far one kind's error may rise above its best ever, while the overall error is no worse."""
MAX_SETBACK = 0.05
"""A model whose error is this far above the newest release's is not trained further."""


@dataclass(frozen=True)
class Variant:
    """A release's model, with the thresholds of one population."""

    population: str
    tills: list[str]
    release: bytes


@dataclass(frozen=True)
class Candidate:
    """A release file that has not met the gate yet."""

    release: bytes
    name: str
    errors: Errors
    variants: tuple[Variant, ...] = ()


def objection(errors: Errors, released: Iterable[Errors]) -> str | None:
    """Why a candidate must not ship. The bar is the best so far, so losses cannot add up."""
    earlier = list(released)
    for name, error in errors.items():
        best = min((release[name] for release in earlier if name in release), default=error)
        if not error <= best + _tolerance(name):
            return f"its {name} error is {error:.2%}, and the best release's {best:.2%}"
    return None


def objection_to_rises(rises: Errors) -> str | None:
    """The same rule for the fleet's drills, where the bar is the newest release."""
    for name, rise in rises.items():
        if not rise <= _tolerance(name):
            return f"in the drills, its {name} error is {100 * rise:.2f} points above the release's"
    return None


def _tolerance(name: str) -> float:
    return 0 if name == OVERALL else KIND_TOLERANCE
