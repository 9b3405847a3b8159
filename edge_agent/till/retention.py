"""Erase customers who have not been back within the retention period, and old receipts."""

import logging
import time
from collections.abc import Iterable, Iterator

from edge_agent.errors import StoreError
from edge_agent.guards.clock import DAY
from edge_agent.store.database import turns
from edge_agent.store.migrations import RECEIPT_DAYS, RETENTION
from edge_agent.store.store import Store
from edge_agent.till.consent import EXPIRED, Leaving, forget_everywhere
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

FEW = 10
RESERVE = 10
"""In a group, the sweep leaves this much of the hub's daily allowance for customers' requests."""
DEFAULT_RECEIPT_DAYS = 540
CLOCK_BEHIND = (
    "the clock is behind this till's last visit, so newer visits cannot expire; set the clock or, "
    "if it is right now, run: tillsign retention --days N"
)
OUT_OF_STEP = (
    "retention waits until this till has caught up with its group, and its clock agrees with "
    "the hub's; tillsign status shows how it stands"
)


def retention_days(store: Store) -> int:
    """0 keeps customers until they are erased."""
    return int(store.database.fact(RETENTION) or 0)


def set_retention(store: Store, days: int) -> None:
    """A person does this, which vouches for the clock."""
    with store.database.transaction():
        store.database.set_fact(RETENTION, b"%d" % days)
        store.visits.trust_the_clock()
        store.audit.record("retention", detail=f"{days} days")


def expired(store: Store, days: int) -> list[bytes]:
    return store.visits.before(time.time() - days * DAY) if days else []


def erase_expired(store: Store, days: int, most: int | None = None) -> int:
    """Returns how many."""
    if days and not _knows_the_visits(store):
        raise StoreError(OUT_OF_STEP)
    store.visits.date_the_undated()
    if days and store.visits.now() is None:
        log.warning(CLOCK_BEHIND)
    erased = 0
    for turn in turns(expired(store, days)[:most]):
        with store.database.transaction():
            erased += len(forget_everywhere(store, _still_due(store, turn, days), EXPIRED))
    if erased:
        store.database.flush_deletions()
    return erased


def _knows_the_visits(store: Store) -> bool:
    """In a group, a customer may have been to another till, and an erasure here reaches all."""
    return not store.sharing.group or store.sharing.progress.is_current


def _still_due(store: Store, owners: Iterable[bytes], days: int) -> Iterator[Leaving]:
    """Someone may have paid since the list was made."""
    for owner in owners:
        if (last := store.visits.last(owner)) and (due := last + days * DAY) < time.time():
            yield Leaving(owner, store.customers.id_of(owner), due)


def receipt_days(store: Store) -> int:
    return int(store.database.fact(RECEIPT_DAYS) or DEFAULT_RECEIPT_DAYS)


def set_receipt_days(store: Store, days: int) -> None:
    with store.database.transaction():
        store.database.set_fact(RECEIPT_DAYS, b"%d" % days)
        store.audit.record("retention", detail=f"{days} days for receipts")


def expired_receipts(store: Store, days: int) -> list[int]:
    return store.receipts.before(time.time() - days * DAY)


def remove_expired_receipts(store: Store, days: int) -> int:
    """Returns how many."""
    store.receipts.date_the_undated(store.visits.now())
    for turn in turns(due := expired_receipts(store, days)):
        with store.database.transaction():
            for number in turn:
                store.receipts.remove(number)
    if due:
        with store.database.transaction():
            store.audit.record("remove receipts", detail=f"{len(due)} past {days} days")
        store.database.flush_deletions()
    return len(due)


def sweep(till: Verifier) -> None:
    """What the service does every hour."""
    store, days = till.store, retention_days(till.store)
    if not _knows_the_visits(store):
        if days:
            log.warning(OUT_OF_STEP)
    elif _needs_nobody("customers", len(expired(store, days)), len(store.customers)):
        spare = max(store.sharing.progress.allowance - RESERVE, 0)
        erase_expired(store, days, spare if store.sharing.group else None)
    days = receipt_days(store)
    if _needs_nobody("receipts", len(expired_receipts(store, days)), len(store.receipts)):
        remove_expired_receipts(store, days)


def _needs_nobody(what: str, due: int, total: int) -> bool:
    """A clock that jumped ahead would expire everything, so that needs a person."""
    if due and (due == total or due > max(FEW, total // 2)):
        advice = "check the clock, and run: tillsign retention --yes"
        log.warning("%d of %d %s are past retention; %s", due, total, what, advice)
        return False
    return True
