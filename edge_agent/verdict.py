"""The answer to a query, and why."""

from dataclasses import dataclass

from edge_agent.kinds import Kind
from edge_agent.model.calibration import Decision, Policy
from edge_agent.model.release import Release
from edge_agent.store.customers import Customer

_REASONS = {
    Decision.ACCEPT: "it matches the references",
    Decision.REVIEW: "it resembles the references, but not closely enough to accept",
    Decision.REJECT: "it differs from the references",
}


@dataclass(frozen=True)
class Verdict:
    customer: str
    decision: Decision
    score: float
    """From 0 to 1; higher is more likely genuine."""
    reasons: list[str]
    model: str


def decide(
    distance: float, kind: Kind, customer: Customer, release: Release, policy: Policy
) -> Verdict:
    """The verdict for a query that was compared on `kind`."""
    calibration = release.manifest.calibration
    missing = calibration.usable(customer.kind).ladder[len(kind.ladder) :]
    curves = calibration.kinds[kind].curves(customer.references)
    decision = curves.thresholds(policy, len(missing)).decide(distance)
    reasons = [_REASONS[decision]]
    if missing:
        reasons.append(
            f"it lacks the {' and '.join(missing)} that the references have, "
            "so a stricter threshold applies"
        )
    return Verdict(customer.customer, decision, curves.score(distance), reasons, release.name)
