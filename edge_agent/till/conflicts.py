"""Two people under one id, enrolled at tills that were apart: what a manager sees, and chooses."""

import time
from dataclasses import dataclass

from msgspec.structs import replace

from edge_agent.errors import ConflictError
from edge_agent.guards.tries import Tries
from edge_agent.matchers.verdict import Verdict, doubted
from edge_agent.signatures.kinds import Modality
from edge_agent.store.enrolment import Origin
from edge_agent.store.rivals import Dispute, Version
from edge_agent.store.store import Store
from edge_agent.till.drawing import svg


@dataclass(frozen=True)
class Side:
    """One of the enrolments that claim an id. It is the same at every till of the group."""

    code: str
    till: str
    enrolled_at: float
    consent: str
    references: list[str]
    """Each as an SVG document."""


def in_dispute(verdict: Verdict) -> Verdict:
    """Until a manager chooses, the till cannot say which of them is the customer."""
    return doubted(verdict, "two tills enrolled different signatures under this id")


def customers_in_conflict(store: Store) -> list[str]:
    owners = store.rivals.owners(Dispute.CONFLICT)
    return [customer for owner in owners if (customer := store.customers.id_of(owner))]


def sides(store: Store, customer: str) -> list[Side]:
    with store.database.transaction():
        owner = store.customers.find_owner(customer)
        found = _sides(store, customer, owner)
        store.audit.record("view conflict", store.customers.handle(owner))
    return [
        Side(
            code,
            first.till,
            first.record.enrolled_at,
            first.record.consent,
            [svg(reference) for version in (first, *rest) for reference in version.references],
        )
        for code, (first, *rest) in found.items()
    ]


def choose(store: Store, customer: str, code: str) -> None:
    """The side is enrolled anew in the place of all. So two managers who choose at once lose
    nobody: their choices match, or are a new conflict."""
    with store.database.transaction():
        owner = store.customers.find_owner(customer)
        if code not in (found := _sides(store, customer, owner)):
            raise ConflictError(f"{code[:40]!r} is not one of the sides: {', '.join(found)}")
        handle, now = store.customers.handle(owner), time.time()
        store.retire(owner, list(store.customers.numbers(owner)))
        for version in found[code]:
            record = replace(version.record, handle=handle, enrolled_at=now)
            store.enrol(record, version.captures, Origin.HERE)
        store.rivals.put(owner, [])
        store.customers.set_tries(owner, Tries())
        store.visits.note(owner)
        store.audit.record("choose", handle, f"the references from {found[code][0].till}")
    store.database.flush_deletions()


def _sides(store: Store, customer: str, owner: bytes) -> dict[str, list[Version]]:
    """Pen captures, each with the pictures that were enrolled beside them, and other pictures."""
    if not (versions := store.rivals.of(owner)):
        raise ConflictError(f"customer {customer!r} has no enrolments to choose between")
    found: list[list[Version]] = []
    for version in sorted(versions, key=lambda version: version.modality is not Modality.PEN):
        partners = [side for side in found if len(side) == 1 and side[0].goes_with(version)]
        for side in partners:
            side.append(version)
        if not partners:
            found.append([version])
    return {side[0].subject[:8]: side for side in found}
