"""What staff look at: a query beside the nearest reference, with the parts that differ marked."""

from dataclasses import dataclass

from edge_agent.errors import NotEnrolledError
from edge_agent.store.customers import Role
from edge_agent.till.drawing import svg
from edge_agent.till.verifier import Verifier


@dataclass(frozen=True)
class Comparison:
    """The two signatures are SVG documents."""

    query: str
    reference: str
    score: float
    reasons: list[str]


def comparison(till: Verifier, customer: str, verdict: int) -> Comparison:
    with till.store.database.transaction():
        enrolment, found = till.store.verdicts.find(
            till.store.customers.find_all(customer), verdict
        )
        queries = till.store.customers.captures(enrolment, Role.PENDING, verdict)
        references = till.templates.references(enrolment)
        till.store.audit.record("view review", enrolment.record.handle, str(verdict))
    if not queries:
        raise NotEnrolledError(f"verdict {verdict} is not waiting for a review")
    (query,) = queries
    loaded = till.models.get(query.kind.modality)
    kind = loaded.release.manifest.calibration.usable(enrolment.record.kind, query.kind)
    *embeddings, asked = loaded.matcher.embed([*references, query], kind)
    nearest = references[int(loaded.matcher.gaps(embeddings, asked).argmin())]
    on_reference, on_query = loaded.matcher.worst_places(nearest, query, kind)
    return Comparison(svg(query, on_query), svg(nearest, on_reference), found.score, found.reasons)
