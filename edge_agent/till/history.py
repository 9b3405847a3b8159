"""What the till holds on one customer."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_agent.features.usable import usable_references
from edge_agent.guards.leftovers import sound_ones
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.receipt import Receipt
from edge_agent.store.store import Store
from edge_agent.store.verdicts import Recorded

MAX_RECEIPTS = 100


@dataclass(frozen=True)
class History:
    """The verdicts and the receipts come newest first."""

    enrolments: list[Enrolment]
    verdicts: list[Recorded]
    receipts: list[Receipt]


def modalities_of(store: Store, customer: str) -> list[Modality]:
    """Those in which the customer has references. Empty for one who is not enrolled."""
    owner = store.customers.owner(customer)
    return list(store.customers.numbers(owner)) if owner else []


def is_enrolled_with(store: Store, customer: str, references: Sequence[Signature]) -> bool:
    """Whether these very references are the ones on file."""
    references = [references[at] for at in sound_ones(references)]
    given = [reference.fingerprint for reference in usable_references(references)]
    return any(
        [kept.fingerprint for kept in store.captures.of(enrolment, Role.REFERENCE)] == given
        for enrolment in store.customers.of(customer)
    )


def history_of(store: Store, customer: str) -> History:
    def read() -> History:
        enrolments = store.customers.find_all(customer)
        owner = enrolments[0].owner
        receipts = store.receipts.of_customer(owner, MAX_RECEIPTS)
        verdicts = store.verdicts.recent(owner)
        with store.database.transaction():
            store.audit.record("view history", enrolments[0].record.handle)
        return History(enrolments, verdicts, [filed.signed.receipt for filed in receipts])

    return store.despite_damage(read)
