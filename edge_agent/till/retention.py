"""Erase customers who have not been back within the retention period."""

import logging
import time

from edge_agent.store.database import RETENTION
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

FEW = 10


def retention_days(till: Verifier) -> int:
    """0 keeps customers until they are erased."""
    return int(till.store.database.fact(RETENTION) or 0)


def set_retention(till: Verifier, days: int) -> None:
    with till.store.database.transaction():
        till.store.database.set_fact(RETENTION, b"%d" % days)
        till.store.audit.record("retention", detail=f"{days} days")


def expired(till: Verifier, days: int) -> list[str]:
    return till.store.customers.unused_since(time.time() - days * 86400) if days else []


def sweep(till: Verifier) -> None:
    """Unattended. A clock that jumped ahead would expire everyone, so that needs a person."""
    due, everyone = expired(till, retention_days(till)), len(till.store.customers)
    if due and (len(due) == everyone or len(due) > max(FEW, everyone // 2)):
        log.warning(
            "%d of %d customers are past retention; check the clock, and run: "
            "tillsign retention --yes",
            len(due),
            everyone,
        )
    elif due:
        till.erase(*due, why="retention")
