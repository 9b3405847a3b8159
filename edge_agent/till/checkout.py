"""A payment: the match, the guards, and the record."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from edge_agent.guards.pace import too_even
from edge_agent.guards.replay import Trace, trace_of
from edge_agent.matchers.verdict import Verdict, doubted, guarded
from edge_agent.release.calibration import Decision, Policy
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature
from edge_agent.store import codec
from edge_agent.store.audit import ACTOR, acting_as
from edge_agent.store.captures import KEPT, Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen, Traced
from edge_agent.store.verdicts import Recorded
from edge_agent.till.cards import claimed, is_card, keep_visit
from edge_agent.till.conflicts import in_dispute
from edge_agent.till.models import ActiveModels
from edge_agent.till.receipts import Payment, issue, transaction_text
from edge_agent.till.scorer import Scorer
from edge_agent.till.templates import Made, Templates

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
    actor: str = field(default_factory=ACTOR.get)


class _Findings(NamedTuple):
    """What the customer's history said, just before the store was locked."""

    replayed: bool
    last_trace: int
    learn: bool
    template: Made | None
    """What learning makes of the customer's. A signature card's is made later."""


class Checkout:
    def __init__(self, store: Store, models: ActiveModels, templates: Templates, scorer: Scorer):
        self._store, self._models, self._templates, self._scorer = store, models, templates, scorer

    def examine(
        self, customer: str, query: Signature, stricter: Policy | None, transaction: str | None
    ) -> Examined:
        found = self._templates.cleaned(claimed(self._store, customer, query))
        kept = self._models.usable(query)
        ((matched, tidy),) = self._scorer.match([(found, kept)], True, stricter)
        paced = matched.decision is Decision.ACCEPT and Kind.RHYTHM in found.record.kind.ladder
        if paced and too_even(tidy, lambda: self._templates.references(found)):
            matched = doubted(matched, "its pace is as even as a machine's")
        if found.disputed:
            matched = in_dispute(matched)
        # A pen's receipt holds the whole capture. Of a document, only the signature is ever kept.
        pen = isinstance(query, PenSignature)
        asked, payment = f"{(query if pen else kept).fingerprint} {stricter}", None
        if transaction is not None:
            policy = self._scorer.policy(self._models.get(found.modality), stricter)
            capture = codec.dump_capture(query if pen else tidy)
            payment = Payment(transaction_text(transaction), capture, policy)
            asked += f" {payment.transaction}"
        return Examined(found, tidy, matched, trace_of(tidy), asked, payment)

    def record(self, payments: Sequence[tuple[Examined, str | None]]) -> list[Verdict]:
        """Each has its idempotency key, if any. All are recorded, in order, or none."""
        # The slow comparisons come before the write lock; under it, only what was added since.
        checked = [self._check(examined) for examined, _ in payments]
        verdicts = []
        with self._store.database.transaction():
            for (examined, key), findings in zip(payments, checked, strict=True):
                with acting_as(examined.actor):
                    verdicts.append(self._write(examined, findings, key))
        return verdicts

    def _check(self, examined: Examined) -> _Findings:
        found, query, decision = examined.enrolment, examined.query, examined.matched.decision
        known = [] if decision is Decision.REJECT else self._store.current_traces(found.owner)
        replayed = _repeats(examined, known)
        learn = decision is Decision.ACCEPT and not replayed
        teacher = self._scorer.cards if (card := is_card(found, query)) else self._templates
        learn = learn and teacher.worth_learning(found, query, time.time())
        template = self._templates.after_learning(found, query) if learn and not card else None
        return _Findings(replayed, known[-1].number if known else 0, learn, template)

    def _write(self, examined: Examined, findings: _Findings, key: str | None) -> Verdict:
        store, found, matched = self._store, examined.enrolment, examined.matched
        enrolment, replayed = store.customers.confirm(found), findings.replayed
        if key and (first := store.verdicts.earlier(found.owner, key, examined.asked)):
            return _repeated(first)
        if not (replayed or matched.decision is Decision.REJECT):
            replayed = _repeats(examined, store.traces.of(found.owner, after=findings.last_trace))
        verdict = guarded(matched, replayed, enrolment.tries.spent)
        if enrolment.disputed and not found.disputed and verdict.decision is Decision.ACCEPT:
            verdict = in_dispute(verdict)
        transaction = examined.payment.transaction if examined.payment else None
        verdict = store.verdicts.add(enrolment, verdict, key, examined.asked, transaction)
        if examined.payment:
            issue(store, examined.payment, verdict)
        passed = matched.decision is Decision.ACCEPT and not replayed
        tries = enrolment.tries.after(passed, enrolment.no_earlier(time.time()))
        if tries != enrolment.tries:
            store.customers.set_tries(found.owner, tries)
        if not replayed:
            self._keep(enrolment, examined, verdict)
        if (
            findings.learn
            and verdict.decision is Decision.ACCEPT
            and enrolment.record == found.record
        ):
            self._learn(enrolment, examined, verdict, findings.template)
        detail = f"{verdict.id}: {verdict.decision}{', replay' * replayed}; {verdict.model}"
        store.audit.record("verify", enrolment.record.handle, detail)
        return verdict

    def _keep(self, enrolment: Enrolment, examined: Examined, verdict: Verdict) -> None:
        store, query = self._store, examined.query
        trace = store.traces.add(enrolment, _SEEN[verdict.decision], examined.trace.data)
        if verdict.decision is Decision.REVIEW:
            store.captures.add(enrolment, Role.PENDING, query, verdict.id)
        if verdict.decision is not Decision.ACCEPT:
            return
        store.visits.note(enrolment.owner)
        store.sharing.tell_visit(enrolment.owner, trace)
        if enrolment.allows_training and not is_card(enrolment, query):
            store.captures.add(enrolment, Role.GENUINE, query, verdict.id)

    def _learn(
        self, enrolment: Enrolment, examined: Examined, verdict: Verdict, template: Made | None
    ) -> None:
        store, query, trace = self._store, examined.query, examined.trace.data
        if not template:
            keep_visit(store, enrolment, query, trace, verdict.id)
            return
        store.captures.add(enrolment, Role.LEARNED, query)
        store.traces.add(enrolment, Seen.LEARNED, trace)
        count = min(enrolment.record.learned + 1, KEPT[Role.LEARNED])
        enrolment = store.customers.update(enrolment, learned=count, learned_at=time.time())
        store.templates.put(enrolment, *template)


def _repeats(examined: Examined, earlier: list[Traced]) -> bool:
    return bool(earlier) and examined.trace.repeats([traced.data for traced in earlier])


def _repeated(first: Recorded) -> Verdict:
    """The answer to a retry."""
    if first.genuine is False:
        why = "staff have reported it as forged"
        return replace(first.verdict, decision=Decision.REJECT, reasons=[why])
    return first.verdict
