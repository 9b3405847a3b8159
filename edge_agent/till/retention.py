"""Erase customers who have not been back within the retention period."""

import logging
import time
from collections.abc import Iterable, Iterator

from edge_agent.guards.clock import DAY
from edge_agent.store.database import turns
from edge_agent.store.migrations import RETENTION
from edge_agent.store.store import Store
from edge_agent.till.consent import Leaving, forget
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

FEW = 10
CLOCK_BEHIND = (
    "the clock is behind this till's last visit, so newer visits cannot expire; set the clock or, "
    "if it is right now, run: tillsign retention --days N"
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


def erase_expired(store: Store, days: int) -> int:
    """Returns how many."""
    store.visits.date_the_undated()
    if days and store.visits.now() is None:
        log.warning(CLOCK_BEHIND)
    erased = 0
    for turn in turns(expired(store, days)):
        with store.database.transaction():
            erased += forget(store, _still_due(store, turn, days), "retention")
    if erased:
        store.database.flush_deletions()
    return erased


def _still_due(store: Store, owners: Iterable[bytes], days: int) -> Iterator[Leaving]:
    """Someone may have paid since the list was made."""
    for owner in owners:
        if (last := store.visits.last(owner)) and (due := last + days * DAY) < time.time():
            names = (enrolment.record.customer for enrolment in store.customers.readable(owner))
            yield Leaving(owner, next(names, None), due)


def sweep(till: Verifier) -> None:
    """Unattended. A clock that jumped ahead would expire everyone, so that needs a person."""
    store, days = till.store, retention_days(till.store)
    due, everyone = len(expired(store, days)), len(store.customers)
    if due and (due == everyone or due > max(FEW, everyone // 2)):
        log.warning(
            "%d of %d customers are past retention; check the clock, and run: "
            "tillsign retention --yes",
            due,
            everyone,
        )
    else:
        erase_expired(store, days)
