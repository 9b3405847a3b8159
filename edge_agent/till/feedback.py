"""What follows from staff's answer: that a signature was genuine, or forged."""

import time

from edge_agent.errors import ConflictError
from edge_agent.guards.replay import trace_of
from edge_agent.guards.tries import Tries
from edge_agent.release.calibration import Decision
from edge_agent.store.captures import Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.receipts import Filed
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen
from edge_agent.till import receipts
from edge_agent.till.cards import is_card, keep_visit

OVERTURNED = "the signature had been confirmed as genuine, and now counts as forged"


def on_verdict(store: Store, customer: str, verdict: int, genuine: bool) -> str | None:
    with store.database.transaction():
        return record_answer(store, customer, verdict, genuine)


def record_answer(store: Store, customer: str, verdict: int, genuine: bool) -> str | None:
    """Call it inside a transaction."""
    enrolments = store.customers.find_all(customer)
    before = store.verdicts.find(enrolments[0].owner, verdict).genuine
    filed = store.receipts.of_verdict(enrolments[0].owner, verdict)
    _answer(store, enrolments, verdict, filed, before, genuine)
    return OVERTURNED if before and not genuine else None


def on_transaction(
    store: Store, transaction: str, customer: str | None, genuine: bool
) -> str | None:
    """It concerns the tries that may have paid. A confirmation concerns only the last of them."""
    warning = None
    with store.database.transaction():
        tries = receipts.find(store, transaction, customer)
        paying = [f for f in tries if f.signed.receipt.decision is not Decision.REJECT] or tries[
            -1:
        ]
        for filed in paying[-1:] if genuine else paying:
            before = filed.signed.receipt.genuine
            enrolments = store.customers.of(filed.personal.customer) if filed.personal else []
            _answer(store, enrolments, filed.verdict, [filed], before, genuine)
            warning = OVERTURNED if before and not genuine else warning
    return warning


def _answer(
    store: Store,
    enrolments: list[Enrolment],
    verdict: int | None,
    filed: list[Filed],
    before: bool | None,
    genuine: bool,
) -> None:
    """The customer or the verdict may be gone, while the receipt is still here."""
    if before == genuine:
        return
    if before is False:
        raise ConflictError(
            "the signature was reported as forged, which is final; have the customer sign again"
        )
    for receipt in filed:
        receipts.add_answer(store, receipt, genuine)
    trace = None
    if verdict:
        store.verdicts.answer(verdict, genuine)
        for enrolment in enrolments:
            trace = _file_query(store, enrolment, verdict, genuine) or trace
    if enrolments and not genuine:
        hold(store, enrolments)
        store.sharing.tell_hold(enrolments[0].owner)
    elif enrolments and not store.verdicts.forged_after(owner := enrolments[0].owner, verdict or 0):
        store.customers.set_tries(owner, Tries())
        store.visits.note(owner)
        store.sharing.tell_visit(owner, trace)
    about = verdict or f"receipt {filed[0].signed.receipt.serial}"
    answer = "genuine" if genuine else "forged, not genuine" if before else "forged"
    handle = enrolments[0].record.handle if enrolments else ""
    store.audit.record("feedback", handle, f"{about}: {answer}")


def _file_query(store: Store, enrolment: Enrolment, verdict: int, genuine: bool) -> int | None:
    """A genuine one has paid, so it is remembered like an accepted one. Returns that trace."""
    if not (query := store.captures.take_query(enrolment, verdict)):
        return None
    if enrolment.allows_training and not is_card(enrolment, query):
        store.captures.add(enrolment, Role.GENUINE if genuine else Role.FORGED, query, verdict)
    if not genuine:
        return None
    trace = trace_of(query).data
    if is_card(enrolment, query):
        keep_visit(store, enrolment, query, trace, verdict)
    return store.traces.add(enrolment, Seen.ACCEPTED, trace)


def set_hold(store: Store, customer: str, held: bool) -> None:
    with store.database.transaction():
        enrolments = store.customers.find_all(customer)
        owner = enrolments[0].owner
        if held:
            hold(store, enrolments)
            store.sharing.tell_hold(owner)
        else:
            store.customers.set_tries(owner, Tries())
            store.sharing.tell_visit(owner, None)  # which carries no new date
        store.audit.record("hold", enrolments[0].record.handle, "set" if held else "lifted")


def hold(store: Store, enrolments: list[Enrolment]) -> None:
    """After a forgery, a person checks the next signature, and nothing learned is trusted."""
    now = enrolments[0].no_earlier(time.time())
    store.customers.set_tries(enrolments[0].owner, enrolments[0].tries.held(now))
    for enrolment in enrolments:
        store.captures.clear(enrolment, Role.LEARNED)
        store.captures.clear(enrolment, Role.VISIT)
        store.customers.update(enrolment, learned=0, from_visits=0, learned_at=now)
