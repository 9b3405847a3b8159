"""What follows a match at a payment: the guards, the record, and what staff find out later."""

import time
from dataclasses import dataclass

from edge_agent.guards.replay import PenTrace, PictureTrace
from edge_agent.guards.tries import FREE_TRIES, Tries
from edge_agent.matchers.verdict import Verdict, guarded
from edge_agent.release.calibration import Decision
from edge_agent.signatures.signature import Signature
from edge_agent.store.audit import Audit
from edge_agent.store.customers import Customers, Enrolment, Role
from edge_agent.store.database import Database
from edge_agent.store.traces import Seen, Traces
from edge_agent.store.verdicts import Verdicts
from edge_agent.till.templates import Templates

_SEEN = dict(zip(Decision, (Seen.ACCEPTED, Seen.REVIEWED, Seen.REJECTED), strict=True))


@dataclass(frozen=True)
class Examined:
    """The part of a verification that no earlier query affects, so another process may do it."""

    enrolment: Enrolment
    query: Signature
    matched: Verdict
    trace: PenTrace | PictureTrace
    asked: str


class Checkout:
    def __init__(self, database: Database, templates: Templates):
        self._database, self._templates = database, templates
        self._customers, self._traces = Customers(database), Traces(database)
        self._verdicts, self._audit = Verdicts(database), Audit(database)

    def record(self, examined: Examined, idempotency_key: str | None = None) -> Verdict:
        found, query, trace, now = examined.enrolment, examined.query, examined.trace, time.time()
        accepted = examined.matched.decision is Decision.ACCEPT
        learn = accepted and self._templates.worth_learning(found, query, now)
        # The slow comparison comes before the write lock; under it, only what has been added since.
        rejected = examined.matched.decision is Decision.REJECT
        known, last = ([], 0) if rejected else self._traces.since(found)
        replayed = bool(known) and trace.repeats(known)
        with self._database.transaction():
            enrolment = self._customers.confirm(found)
            if idempotency_key and (
                first := self._verdicts.earlier(enrolment, idempotency_key, examined.asked)
            ):
                return first
            if not (rejected or replayed) and (added := self._traces.since(enrolment, last)[0]):
                replayed = trace.repeats(added)
            verdict = guarded(examined.matched, replayed, enrolment.tries.spent)
            verdict = self._verdicts.add(enrolment, verdict, idempotency_key, examined.asked)
            paid = verdict.decision is Decision.ACCEPT
            tries = enrolment.tries.after(accepted and not replayed, now)
            self._customers.set_tries(enrolment, tries, now if paid else 0)
            if paid and learn and enrolment.record == found.record:
                self._customers.learn(enrolment, query, now)
                self._traces.add(enrolment, Seen.LEARNED, trace.data)
            if not replayed:
                self._traces.add(enrolment, _SEEN[verdict.decision], trace.data)
            if verdict.decision is Decision.REVIEW or (paid and enrolment.allows_training):
                role = Role.GENUINE if paid else Role.PENDING
                self._customers.add_capture(enrolment, role, query, verdict.id)
            detail = f"{verdict.id}: {verdict.decision}{', replay' * replayed}; {verdict.model}"
            self._audit.record("verify", enrolment.record.handle, detail)
        return verdict

    def feedback(self, customer: str, verdict: int, genuine: bool) -> None:
        with self._database.transaction():
            enrolment, _ = self._verdicts.find(self._customers.find_all(customer), verdict)
            query, now = self._customers.take_query(enrolment, verdict), time.time()
            if query and enrolment.allows_training:
                role = Role.GENUINE if genuine else Role.FORGED
                self._customers.add_capture(enrolment, role, query, verdict)
            if genuine:
                self._customers.set_tries(enrolment, Tries(), now)
            else:
                self._customers.set_tries(enrolment, Tries(FREE_TRIES, now), 0)
                self._customers.learn(enrolment, None, now)
            answer = "genuine" if genuine else "forged"
            self._audit.record("feedback", enrolment.record.handle, f"{verdict}: {answer}")
