"""What staff look at, and what follows from their answer."""

import time
from dataclasses import dataclass

from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.guards.replay import trace_of
from edge_agent.guards.tries import Tries
from edge_agent.store.captures import Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen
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
        found = [s for enrolment in enrolments for s in self._store.captures.references(enrolment)]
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
        (query,), references = queries, self._templates.references(enrolment)
        self._log_view("view review", enrolment, str(verdict))
        loaded = self._models.get(enrolment.modality)
        kind = loaded.release.manifest.calibration.usable(enrolment.record.kind, query.kind)
        *embeddings, asked = loaded.matcher.embed([*references, query], kind)
        nearest = references[int(loaded.matcher.gaps(embeddings, asked).argmin())]
        on_reference, on_query = loaded.matcher.worst_places(nearest, query, kind)
        drawings = svg(query, on_query), svg(nearest, on_reference)
        return Comparison(*drawings, found.score, found.reasons)

    def feedback(self, customer: str, verdict: int, genuine: bool) -> str | None:
        store = self._store
        with store.database.transaction():
            enrolments = store.customers.find_all(customer)
            owner, handle = enrolments[0].owner, enrolments[0].record.handle
            before = store.verdicts.find(owner, verdict).genuine
            if before == genuine:
                return None
            if before is False:
                raise ConflictError(
                    f"verdict {verdict} was reported as forged, which is final; "
                    "have the customer sign again"
                )
            store.verdicts.answer(verdict, genuine)
            for enrolment in enrolments:
                self._file_query(enrolment, verdict, genuine)
            if not genuine:
                self._hold(enrolments)
            elif not store.verdicts.forged_after(owner, verdict):
                store.customers.set_tries(owner, Tries())
                store.visits.note(owner)
            answer = "genuine" if genuine else "forged"
            store.audit.record(
                "feedback", handle, f"{verdict}: {answer}{', not genuine' * bool(before)}"
            )
        if before:
            return f"verdict {verdict} had been confirmed as genuine, and now counts as forged"
        return None

    def _file_query(self, enrolment: Enrolment, verdict: int, genuine: bool) -> None:
        if not (query := self._store.captures.take_query(enrolment, verdict)):
            return
        if genuine:  # it has paid, so it is remembered for as long as an accepted one
            self._store.traces.add(enrolment, Seen.ACCEPTED, trace_of(query).data)
        if enrolment.allows_training:
            role = Role.GENUINE if genuine else Role.FORGED
            self._store.captures.add(enrolment, role, query, verdict)

    def _hold(self, enrolments: list[Enrolment]) -> None:
        """After a forgery, a person checks the next signature, and nothing learned is trusted."""
        store, now = self._store, enrolments[0].no_earlier(time.time())
        store.customers.set_tries(enrolments[0].owner, enrolments[0].tries.held(now))
        for enrolment in enrolments:
            store.captures.clear(enrolment, Role.LEARNED)
            store.customers.update(enrolment, learned=0, learned_at=now)

    def _log_view(self, event: str, enrolment: Enrolment, detail: str = "") -> None:
        with self._store.database.transaction():
            self._store.audit.record(event, enrolment.record.handle, detail)
