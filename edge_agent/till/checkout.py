"""A payment: the match, the guards, and the record."""

import time
from dataclasses import dataclass, replace

from edge_agent.guards.pace import too_even
from edge_agent.guards.replay import Trace, trace_of
from edge_agent.matchers.verdict import Verdict, doubted, guarded
from edge_agent.release.calibration import Decision, Policy
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature
from edge_agent.store import codec
from edge_agent.store.captures import KEPT, Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen, Traced
from edge_agent.store.verdicts import Recorded
from edge_agent.till.conflicts import in_dispute
from edge_agent.till.models import ActiveModels
from edge_agent.till.receipts import Payment, issue, transaction_text
from edge_agent.till.scorer import Scorer
from edge_agent.till.templates import Templates

_SEEN = {
    Decision.ACCEPT: Seen.ACCEPTED,
    Decision.REVIEW: Seen.REVIEWED,
    Decision.REJECT: Seen.REJECTED,
}


@dataclass(frozen=True)
class Examined:
    """The part of a verification that no earlier query affects, so another process may do it."""

    enrolment: Enrolment
    query: Signature
    matched: Verdict
    trace: Trace
    asked: str
    """Tells a retry from another request."""
    payment: Payment | None
    """For the receipt, if a transaction was named."""


class Checkout:
    def __init__(self, store: Store, models: ActiveModels, templates: Templates, scorer: Scorer):
        self._store, self._models, self._templates, self._scorer = store, models, templates, scorer

    def examine(
        self, customer: str, query: Signature, stricter: Policy | None, transaction: str | None
    ) -> Examined:
        found = self._store.customers.find(customer, query.kind.modality)
        kept = self._models.usable(query)
        ((matched, tidy),) = self._scorer.match([(found, kept)], True, stricter)
        paced = matched.decision is Decision.ACCEPT and Kind.TIME in found.record.kind.ladder
        if paced and too_even(tidy, lambda: self._templates.references(found)):
            matched = doubted(matched, "its pace is as even as a machine's")
        if found.disputed:
            matched = in_dispute(matched)
        # A pen's receipt holds the whole capture. Of a document, only the signature is ever kept.
        pen = isinstance(query, PenSignature)
        asked, payment = f"{(query if pen else kept).fingerprint} {stricter}", None
        if transaction is not None:
            policy = self._scorer.policy(
                self._models.get(found.modality).release.manifest.policy, stricter
            )
            capture = codec.dump_capture(query if pen else tidy)
            payment = Payment(transaction_text(transaction), capture, policy)
            asked += f" {payment.transaction}"
        return Examined(found, tidy, matched, trace_of(tidy), asked, payment)

    def record(self, examined: Examined, idempotency_key: str | None) -> Verdict:
        store, found, now = self._store, examined.enrolment, time.time()
        matches = examined.matched.decision is Decision.ACCEPT
        learn = matches and self._templates.worth_learning(found, examined.query, now)
        # The slow comparison comes before the write lock; under it, only what has been added since.
        rejected = examined.matched.decision is Decision.REJECT
        known = [] if rejected else store.current_traces(found.owner)
        replayed = _repeats(examined, known)
        with store.database.transaction():
            enrolment = store.customers.confirm(found)
            if idempotency_key and (
                first := store.verdicts.earlier(found.owner, idempotency_key, examined.asked)
            ):
                return _repeated(first)
            if not (rejected or replayed):
                added = store.traces.of(found.owner, after=known[-1].number if known else 0)
                replayed = _repeats(examined, added)
            verdict = guarded(examined.matched, replayed, enrolment.tries.spent)
            if enrolment.disputed and not found.disputed and verdict.decision is Decision.ACCEPT:
                verdict = in_dispute(verdict)
            transaction = examined.payment.transaction if examined.payment else None
            verdict = store.verdicts.add(
                enrolment, verdict, idempotency_key, examined.asked, transaction
            )
            if examined.payment:
                issue(store, examined.payment, verdict)
            tries = enrolment.tries.after(matches and not replayed, enrolment.no_earlier(now))
            if tries != enrolment.tries:
                store.customers.set_tries(found.owner, tries)
            if not replayed:
                self._keep(enrolment, examined, verdict, learn and enrolment.record == found.record)
            detail = f"{verdict.id}: {verdict.decision}{', replay' * replayed}; {verdict.model}"
            store.audit.record("verify", enrolment.record.handle, detail)
        return verdict

    def _keep(
        self, enrolment: Enrolment, examined: Examined, verdict: Verdict, learn: bool
    ) -> None:
        store, query = self._store, examined.query
        trace = store.traces.add(enrolment, _SEEN[verdict.decision], examined.trace.data)
        if verdict.decision is Decision.REVIEW:
            store.captures.add(enrolment, Role.PENDING, query, verdict.id)
        if verdict.decision is not Decision.ACCEPT:
            return
        store.visits.note(enrolment.owner)
        store.sharing.tell_visit(enrolment.owner, trace)
        if enrolment.allows_training:
            store.captures.add(enrolment, Role.GENUINE, query, verdict.id)
        if learn:
            store.captures.add(enrolment, Role.LEARNED, query)
            store.traces.add(enrolment, Seen.LEARNED, examined.trace.data)
            count = min(enrolment.record.learned + 1, KEPT[Role.LEARNED])
            store.customers.update(enrolment, learned=count, learned_at=time.time())


def _repeats(examined: Examined, earlier: list[Traced]) -> bool:
    return bool(earlier) and examined.trace.repeats([traced.data for traced in earlier])


def _repeated(first: Recorded) -> Verdict:
    """The answer to a retry."""
    if first.genuine is False:
        why = "staff have reported it as forged"
        return replace(first.verdict, decision=Decision.REJECT, reasons=[why])
    return first.verdict
