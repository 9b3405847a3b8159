"""From a distance to a score and a decision, at the error rates that the operator chose."""

import math
from bisect import bisect_left
from enum import StrEnum

from msgspec import Struct

from edge_agent.errors import TillsignError
from edge_agent.signatures.kinds import Kind, richest_of

RATES = (1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.035, 0.05, 0.1, 0.2, 0.35, 0.5)
"""The error rates at which a calibration lists its distances."""


class Decision(StrEnum):
    ACCEPT = "accept"
    REVIEW = "review"
    REJECT = "reject"


class Policy(Struct, frozen=True):
    """The most errors of each sort that the operator takes, as fractions."""

    forgeries_accepted: float = 0.05
    strangers_accepted: float = 0.001
    genuine_rejected: float = 0.02

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if not RATES[0] <= getattr(self, name) <= RATES[-1]:
                raise TillsignError(
                    f"the rate of {name.replace('_', ' ')} must be a fraction from "
                    f"{RATES[0]} to {RATES[-1]}, not {getattr(self, name)}"
                )

    def tightened(self, other: "Policy") -> "Policy":
        """It accepts only what both accept."""
        return Policy(
            min(self.forgeries_accepted, other.forgeries_accepted),
            min(self.strangers_accepted, other.strangers_accepted),
            self.genuine_rejected,
        )


class Thresholds(Struct, frozen=True):
    """Distances up to `accept` are accepted, and those above `reject` are rejected."""

    accept: float
    reject: float

    def decide(self, distance: float) -> Decision:
        if not math.isfinite(distance) or distance > self.reject:
            return Decision.REJECT
        return Decision.ACCEPT if distance <= self.accept else Decision.REVIEW


class Curves(Struct, frozen=True):
    """For one kind of capture and number of references, the distance at each of `RATES`."""

    forgeries: list[float]
    """That share of skilled forgeries comes closer than this."""
    strangers: list[float]
    genuine: list[float]
    """That share of genuine signatures lies further than this."""
    midpoint: float
    slope: float

    def __post_init__(self) -> None:
        curves = (self.forgeries, self.strangers, self.genuine)
        if any(len(curve) != len(RATES) for curve in curves) or not self.slope > 0:
            raise ValueError("a calibration curve is malformed")

    def score(self, distance: float) -> float:
        """From 0 to 1. It is 0.5 where both sorts of error are equally frequent."""
        # Softsign, because a logistic curve would round distant signatures to one score.
        margin = self.slope * (self.midpoint - distance)
        return 0.5 + 0.5 * margin / (1 + abs(margin))

    def thresholds(self, policy: Policy, channels_missing: int = 0) -> Thresholds:
        """Each channel that only the references have takes a quarter off the accept rates."""
        share = 0.75**channels_missing
        reject = _at(self.genuine, policy.genuine_rejected)
        accept = min(
            _at(self.forgeries, policy.forgeries_accepted * share),
            _at(self.strangers, policy.strangers_accepted * share),
        )
        return Thresholds(min(accept, reject), reject)


class KindCalibration(Struct, frozen=True):
    by_references: list[Curves]
    """For 1, 2, ... references. Larger enrolments use the last."""
    copy_gap: float
    """Two references closer than this are one capture."""
    stranger_gap: float
    """Two references further apart than this are by two writers."""

    def __post_init__(self) -> None:
        if not self.by_references:
            raise ValueError("a kind of capture has no calibration curves")

    def curves(self, references: int) -> Curves:
        return self.by_references[min(references, len(self.by_references)) - 1]


class Calibration(Struct, frozen=True, omit_defaults=True):
    kinds: dict[Kind, KindCalibration]
    """A kind that the calibration writers' pads could not give is absent, and is not used."""
    writers: int
    forgeries_measured: bool
    """False where no real forgeries were at hand, and a conservative threshold stands in."""
    cards: KindCalibration | None = None
    """For a pen query, drawn as ink, against pictures. It takes writers who signed both ways."""

    def __post_init__(self) -> None:
        # Releases from before there was rhythm lack that one.
        if set(self.kinds) - {Kind.RHYTHM} != set(self.richest.ladder) - {Kind.RHYTHM}:
            raise ValueError("a calibration must cover every kind below its richest")

    @property
    def richest(self) -> Kind:
        return max(self.kinds, key=lambda kind: len(kind.ladder))

    def usable(self, *kinds: Kind) -> Kind:
        """The richest calibrated kind that captures of all these kinds share."""
        return richest_of(self.kinds, [*kinds, self.richest])


def _at(curve: list[float], rate: float) -> float:
    """Read a curve, taking it as straight in the logarithm of the rate."""
    upper = min(max(bisect_left(RATES, rate), 1), len(RATES) - 1)
    part = math.log(rate / RATES[upper - 1]) / math.log(RATES[upper] / RATES[upper - 1])
    return curve[upper - 1] + part * (curve[upper] - curve[upper - 1])
