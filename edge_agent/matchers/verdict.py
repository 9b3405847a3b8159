"""The answer to a query, and why."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from edge_agent.matchers.matcher import Match
from edge_agent.release.calibration import Decision, Policy
from edge_agent.release.file import Release
from edge_agent.signatures.image import Place
from edge_agent.signatures.kinds import Kind


@dataclass(frozen=True)
class Verdict:
    customer: str
    decision: Decision
    score: float
    """From 0 to 1; higher is more likely genuine. It comes from the match alone."""
    reasons: list[str]
    model: str
    id: int | None = field(default=None, compare=False)
    """Of a recorded verdict, for feedback."""
    place: Place | None = None
    """Where in a picture the signature was found."""


class Enrolled(Protocol):
    """What a decision needs to know of a customer."""

    @property
    def customer(self) -> str: ...
    @property
    def kind(self) -> Kind: ...
    @property
    def references(self) -> int: ...
    @property
    def learned(self) -> int: ...


def decide(
    match: Match, kind: Kind, customer: Enrolled, release: Release, policy: Policy
) -> Verdict:
    """The verdict for a query that was compared on `kind`."""
    calibration = release.manifest.calibration
    richer = calibration.usable(customer.kind).ladder[len(kind.ladder) :]
    missing = [channel for channel in richer if channel in calibration.kinds]
    curves = calibration.kinds[kind].curves(customer.references + customer.learned)
    decision = curves.thresholds(policy, len(missing)).decide(match.distance)
    if decision is Decision.ACCEPT:
        reasons = ["it matches the references"]
    else:
        how = "a little " * (decision is Decision.REVIEW)
        reasons = [f"it differs {how}from the references in {', '.join(match.differences())}"]
    if missing and kind is not Kind.SHAPE:
        reasons.append(
            f"it lacks the {' and '.join(missing)} that the references have, "
            "so a stricter threshold applies"
        )
    return Verdict(customer.customer, decision, curves.score(match.distance), reasons, release.name)


def if_only_ink(verdict: Verdict, enrolled: Kind, query: Kind, release: Release) -> Verdict:
    """A match of shape alone may not be enough: anyone with an old receipt has the shape."""
    usable = release.manifest.calibration.usable
    if usable(enrolled, query) is not Kind.SHAPE:
        return verdict
    if enrolled is not Kind.SHAPE and query is Kind.SHAPE:
        why = "it lacks the rhythm that the references have, as traced ink does"
    elif usable(enrolled) is not Kind.SHAPE:
        why = "it lacks the time that the references have, and this model cannot read its rhythm"
    else:
        return verdict
    return at_best_review(verdict, why)


def guarded(verdict: Verdict, replayed: bool, tries_spent: bool) -> Verdict:
    if replayed:
        why = "it is a replay: a copy of a reference or of an earlier signature"
        return replace(verdict, decision=Decision.REJECT, reasons=[why])
    if tries_spent and verdict.decision is Decision.ACCEPT:
        return doubted(verdict, "it follows failed tries")
    return verdict


def at_best_review(verdict: Verdict, why: str) -> Verdict:
    return verdict if verdict.decision is Decision.REJECT else doubted(verdict, why)


def doubted(verdict: Verdict, why: str) -> Verdict:
    reasons = [f"{why}, so a person must check it", *verdict.reasons]
    return replace(verdict, decision=Decision.REVIEW, reasons=reasons)
