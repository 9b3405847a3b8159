"""Check the records that the hub sends, and apply them."""

import logging
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from cryptography import x509

from broker.protocol.credentials import name_of
from broker.protocol.sharing import Entry
from broker.protocol.sharing_records import Change, Header, open_record
from broker.support.errors import ProtocolError, TillsignError
from edge_agent.guards.clock import is_plausible
from edge_agent.sharing.bodies import Body, Enrolled, Erased, Note, unseal
from edge_agent.sharing.log import Log, Owed, Row
from edge_agent.sharing.projection import Projection
from edge_agent.store.group import Group
from edge_agent.store.store import Store
from edge_agent.till.retention import retention_days

log = logging.getLogger(__name__)


class _Arrival(NamedTuple):
    entry: Entry
    digest: bytes
    header: Header
    author: str


class Incoming:
    """One page's records. They are opened at once, so that no transaction waits for that."""

    def __init__(
        self, store: Store, group: Group, authority: x509.Certificate, entries: Sequence[Entry]
    ):
        self._store, self._group, self._log = store, group, Log(store.database)
        self._arrivals: deque[_Arrival] = deque()
        self._bodies: dict[bytes, Body] = {}
        for entry in entries:
            try:
                self._open(entry, authority)
            except TillsignError as error:
                log.warning("ignored record %d: %s", entry.sequence, error)
        self._projection = Projection(store, group, self._bodies)
        headers = [arrival.header for arrival in self._arrivals]
        self.deletes = any(h.change is Change.ERASURE or h.replaces for h in headers)

    def step(self) -> bool:
        """Apply one, inside a transaction. False if there was none."""
        if not self._arrivals:
            return False
        self._apply(*self._arrivals.popleft())
        return True

    def _open(self, entry: Entry, authority: x509.Certificate) -> None:
        opened = open_record(self._group.id, entry.record, authority)
        header = opened.content.header
        if not entry.stamp:
            raise ProtocolError("it lacks the hub's stamp")
        try:
            body = unseal(self._group, opened.content)
        except ProtocolError:
            if header.change is not Change.ERASURE or header.key not in self._group.sealing:
                raise
            body = Erased()  # the hub has acted on its header, and so must every till
        self._bodies[opened.id] = body
        self._arrivals.append(_Arrival(entry, opened.id, header, name_of(opened.author)))

    def _apply(self, entry: Entry, digest: bytes, header: Header, author: str) -> None:
        alias, body = header.name, self._bodies[digest]
        before = self._log.of(alias)
        for row in before:
            if row.digest == digest:
                self._log.confirm(row, entry)
                return
        if not (added := self._log.add(header, digest, author, entry)):
            return
        twins = [row for row in before if _are_twins(row.header, header)]
        spare = [row for row in twins if row.owed == Owed.OLD and not row.stamped]
        self._log.remove(spare)
        if isinstance(body, Note):
            self._projection.take_notes(alias, [added])
            if not body.brought and any(_paid_too(row, added) for row in set(twins) - set(spare)):
                self._projection.hold_for(alias, author, "one capture was accepted at two tills")
        elif isinstance(body, Enrolled) and self._was_erased_here(body, before):
            self._store.sharing.tell_erasure(alias, "request, from before the group")
        elif not twins or header.replaces:
            self._projection.follow(alias)

    def _was_erased_here(self, body: Enrolled, rows: list[Row]) -> bool:
        """An erasure from before this till joined reached no other till, and now it must.

        The hub never ordered it, so only the clocks can tell whether the customer came back since.
        """
        store = self._store
        if any(row.header.change is Change.ERASURE for row in rows):
            return False
        asked = any(
            erasure.what == "everything" and not erasure.due and erasure.number > body.enrolled_at
            for erasure in store.erasures.of(body.customer)
            # Version 1 did not mark the erasures that retention made.
            if erasure.number % 1 == 0 or not retention_days(store)
        )
        dated = is_plausible(body.enrolled_at)
        return asked and dated and not store.customers.owners_named(body.customer)


def _are_twins(one: Header, other: Header) -> bool:
    return (one.change, one.subject) == (other.change, other.subject)


def _paid_too(earlier: Row, visit: Row) -> bool:
    return visit.header.change is Change.VISIT and earlier.author != visit.author
