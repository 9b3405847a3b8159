"""Join a group, take its new keys, and leave it."""

from broker.protocol.sharing_records import Change
from edge_agent.sharing.log import Log
from edge_agent.sharing.outgoing import Outgoing
from edge_agent.store.database import turns
from edge_agent.store.group import Group, Progress
from edge_agent.store.store import Store


def enter(store: Store, group: Group, progress: Progress) -> None:
    """The till brings all its customers along."""
    clear_out(store)
    with store.database.transaction():
        store.sharing.set_group(group)
        store.sharing.set_progress(progress)
        store.customers.count_as_brought()
        store.audit.record("join group", detail=group.name)


def take_keys(store: Store, group: Group, till: str) -> None:
    with store.database.transaction():
        store.sharing.set_group(group)
    outgoing, newest = Outgoing(store, group, till), next(reversed(group.sealing))
    log = Log(store.database)
    for turn in turns(row for row in log.own_unsent() if row.header.key != newest):
        with store.database.transaction():
            for row in turn:
                if row in log.of(row.header.name):  # or the customer was erased meanwhile
                    outgoing.reseal(row)


def leave(store: Store, keep: bool) -> None:
    """Inside a transaction, after which `clear_out` removes the group's customers.

    Those that the group never got are kept in any case, since they are nowhere else.
    """
    sharing = store.sharing
    if not (group := sharing.group):
        return
    if keep:
        sharing.forget_aliases()
    for row in Log(store.database).own_unsent():
        if row.header.change is Change.ENROLMENT:
            for owner in sharing.owners_of(row.header.name):
                sharing.set_alias(owner, None)
    sharing.set_group(None)
    sharing.set_progress(Progress(sharing.progress.authority, sharing.progress.admission))
    store.audit.record(
        "leave group", detail=f"{group.name}; customers {'kept' if keep else 'removed'}"
    )


def clear_out(store: Store) -> None:
    """Finish leaving, in short turns between payments. It may have been cut off before."""
    log = Log(store.database)
    if store.sharing.group or not log.any_alias():
        return
    for turn in turns(iter(log.any_alias, None)):
        with store.database.transaction():
            for alias in turn:
                log.remove(log.of(alias))
                for owner in store.sharing.owners_of(alias):
                    if all(e.subjects for e in store.customers.readable(owner)):
                        store.audit.record("transfer out", store.customers.handle(owner), "group")
                        store.customers.remove(owner)
                    else:
                        store.sharing.set_alias(owner, None)
    store.database.flush_deletions()
