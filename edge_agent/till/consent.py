"""What a customer may ask: to take part in training or not, and to be forgotten."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

from edge_agent.errors import EnrolmentError
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import Role
from edge_agent.store.database import turns
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.ids import normalised
from edge_agent.store.store import Store

log = logging.getLogger(__name__)

EXPIRED = "retention"
"""The reason for an erasure that nobody asked for."""


def set_training_consent(store: Store, customer: str, allowed: bool) -> None:
    with store.database.transaction():
        enrolment = store.customers.find_all(customer)[0]
        record_consent(store, enrolment, allowed)
        answer = "given" if allowed else "withdrawn"
        store.audit.record("training consent", enrolment.record.handle, answer)
    store.database.flush_deletions()


def record_consent(store: Store, enrolment: Enrolment, allowed: bool) -> None:
    """Call it inside a transaction."""
    store.customers.set_consent(enrolment.owner, allowed)
    if not allowed:
        store.erasures.note("training", [(enrolment.record.customer, 0)])


def add_training_sample(store: Store, customer: str, signature: Signature, genuine: bool) -> None:
    with store.database.transaction():
        enrolment = store.customers.find(customer, signature.kind.modality)
        if not enrolment.allows_training:
            raise EnrolmentError(f"customer {customer!r} has not agreed to training")
        store.captures.add(enrolment, Role.GENUINE if genuine else Role.FORGED, signature)


class Leaving(NamedTuple):
    owner: bytes
    customer: str | None
    """None if damage has taken the id."""
    due: float = 0.0
    """When their retention period ended, or 0 for their own request."""


def erase(store: Store, customers: Sequence[str], why: str) -> list[str]:
    """Nobody is erased if one is unknown. It opens no record, so it erases a damaged one too."""
    codes = []
    found = {owner_to_erase(store, customer): customer for customer in customers}
    for turn in turns(starmap(Leaving, found.items())):
        with store.database.transaction():
            codes += forget_everywhere(store, turn, why)
    if any(map(store.customers.owners_named, customers)):
        log.warning("another customer has the same id in another spelling, and was not erased")
    store.database.flush_deletions()
    return codes


def owner_to_erase(store: Store, customer: str) -> bytes:
    """One who is not enrolled here may be at another till of the group, or have receipts here."""
    former = store.database.cipher.pseudonym(normalised(customer))
    if not store.customers.owner(customer) and (
        store.sharing.group or store.receipts.of_customer(former, most=1)
    ):
        return former
    return store.customers.find_owner(customer)


def forget_everywhere(store: Store, leaving: Iterable[Leaving], why: str) -> list[str]:
    """Call it inside a transaction. Returns a code for each, which is empty outside a group."""
    group, codes = store.sharing.group, []

    def told() -> Iterator[Leaving]:
        for one in leaving:
            known = store.sharing.alias_of(one.owner)
            alias = group and (group.alias(one.customer) if one.customer else known)
            codes.append(store.sharing.tell_erasure(alias, why) if alias else "")
            yield one

    forget(store, told(), why)
    return codes


def forget(store: Store, leaving: Iterable[Leaving], why: str) -> None:
    """At this till alone. Call it inside a transaction."""
    gone = []
    for one in leaving:
        store.audit.record("erase", store.customers.handle(one.owner), why)
        store.customers.remove(one.owner)
        store.receipts.forget(one.owner)
        gone.append(one)
    store.erasures.note("everything", [(one.customer, one.due) for one in gone if one.customer])
