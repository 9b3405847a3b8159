"""What staff look at: a customer's references, or a query beside the nearest of them."""

from dataclasses import dataclass

from edge_agent.errors import NotEnrolledError
from edge_agent.signatures.signature import Signature, as_modality
from edge_agent.store.captures import Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.store import Store
from edge_agent.till.drawing import svg
from edge_agent.till.models import ActiveModels
from edge_agent.till.templates import Templates


@dataclass(frozen=True)
class Comparison:
    """The two signatures are SVG documents."""

    query: str
    reference: str
    score: float
    reasons: list[str]


class Reviews:
    def __init__(self, store: Store, models: ActiveModels, templates: Templates):
        self._store, self._models, self._templates = store, models, templates

    def references(self, customer: str) -> list[str]:
        enrolments = self._store.customers.find_all(customer)
        kept = self._store.captures
        found = [s for e in enrolments for s in kept.references(e) + kept.of(e, Role.VISIT)]
        self._log_view("view references", enrolments[0])
        return [svg(signature) for signature in found]

    def comparison(self, customer: str, verdict: int) -> Comparison:
        enrolments = self._store.customers.find_all(customer)
        found = self._store.verdicts.find(enrolments[0].owner, verdict).verdict
        for enrolment in enrolments:
            if queries := self._store.captures.of(enrolment, Role.PENDING, verdict):
                break
        else:
            raise NotEnrolledError(f"verdict {verdict} is not waiting for a review")
        drawings = self._beside_nearest(enrolment, queries[0])
        self._log_view("view review", enrolment, str(verdict))
        return Comparison(*drawings, found.score, found.reasons)

    def side_by_side(self, enrolment: Enrolment, query: Signature) -> tuple[str, str]:
        drawings = self._beside_nearest(enrolment, query)
        self._log_view("view references", enrolment)
        return drawings

    def _beside_nearest(self, enrolment: Enrolment, query: Signature) -> tuple[str, str]:
        references = self._templates.references(enrolment)
        query = as_modality(query, enrolment.modality)  # a pen against a card is drawn as ink
        loaded = self._models.get(enrolment.modality)
        kind = loaded.release.manifest.calibration.usable(enrolment.record.kind, query.kind)
        *embeddings, asked = loaded.matcher.embed([*references, query], kind)
        nearest = references[int(loaded.matcher.gaps(embeddings, asked).argmin())]
        on_reference, on_query = loaded.matcher.worst_places(nearest, query, kind)
        return svg(query, on_query), svg(nearest, on_reference)

    def _log_view(self, event: str, enrolment: Enrolment, detail: str = "") -> None:
        with self._store.database.transaction():
            self._store.audit.record(event, enrolment.record.handle, detail)
