"""How a till stands with its group, for `status`."""

import time

from edge_agent.guards.clock import DAY
from edge_agent.sharing.log import Log, Owed
from edge_agent.store.group import FRESH_SECONDS
from edge_agent.store.rivals import Dispute
from edge_agent.store.store import Store


def group_report(store: Store) -> dict[str, object] | None:
    """None outside a group. `behind` is as of the hub's last answer."""
    if not (group := store.sharing.group):
        return None
    log, progress = Log(store.database), store.sharing.progress
    silence, held = abs(time.time() - progress.heard_at), log.count(Owed.HELD)
    conflicts = len(store.rivals.owners(Dispute.CONFLICT))
    problems = {
        "the hub has not answered lately, so this till may lack its group's latest changes": (
            silence > FRESH_SECONDS
        ),
        "the hub holds back this till's erasures and replacements for its operator": held,
        "the hub has refused records of this till; its log says why": log.count(Owed.REFUSED),
        "this till's clock and the hub's are over a day apart, so retention waits": (
            abs(progress.heard_at - progress.hub_time) >= DAY
        ),
        "different people are enrolled under one id; run tillsign conflicts": conflicts,
    }
    return {
        "name": group.name,
        "behind": progress.behind,
        "unsent": store.sharing.count_untold() + log.count(*Owed),
        "held": held,
        "conflicts": conflicts,
        "synced_seconds_ago": round(silence) if progress.heard_at else None,
        "problem": next((problem for problem, present in problems.items() if present), None),
    }
