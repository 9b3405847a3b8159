"""Bring a customer in the store into line with their records. Call it inside a transaction."""

import logging
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import combinations

from msgspec.structs import replace

from broker.protocol.sharing_records import Change
from broker.support.errors import ProtocolError
from edge_agent.errors import DamagedError
from edge_agent.guards.clock import DAY
from edge_agent.guards.replay import is_trace
from edge_agent.guards.tries import Tries
from edge_agent.sharing.bodies import Body, Enrolled, Erased, Note, unseal
from edge_agent.sharing.log import Effect, Log, Row
from edge_agent.store.audit import ACTOR
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.group import Group
from edge_agent.store.rivals import Version
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen
from edge_agent.till.consent import EXPIRED, Leaving, forget
from edge_agent.till.feedback import hold

log = logging.getLogger(__name__)


class Projection:
    def __init__(self, store: Store, group: Group, opened: Mapping[bytes, Body] | None = None):
        """`opened` holds bodies that need not be unsealed again, by their records' digests."""
        self._store, self._group, self._opened = store, group, opened or {}
        self._log = Log(store.database)

    def follow(self, alias: bytes) -> None:
        """After a change to the customer's live enrolments."""
        rows = self._log.of(alias)
        live = [row for row in rows if row.header.change is Change.ENROLMENT]
        erasures = [row for row in rows if row.header.change is Change.ERASURE]
        if live:
            self._enrol(alias, live)
            self.take_notes(alias, rows)
        elif erasures:
            self._erase(alias, erasures[-1])

    def take_notes(self, alias: bytes, rows: list[Row]) -> None:
        """Apply the visits and holds that wait for their customer, if the customer is here."""
        notes = [row for row in rows if row.header.change in (Change.VISIT, Change.HOLD)]
        if not (waiting := [row for row in notes if row.effect is Effect.WAITING]):
            return
        for owner in self._store.sharing.owners_of(alias):
            for row in waiting:
                enrolments, note = self._store.customers.readable(owner), self._body(row)
                if enrolments and isinstance(note, Note):
                    with _from(row.author):
                        self._take_note(alias, row, note, enrolments)
            self._log.thin_out(alias)

    def hold_for(self, alias: bytes, till: str, why: str) -> None:
        for owner in self._store.sharing.owners_of(alias):
            if enrolments := self._store.customers.readable(owner):
                with _from(till):
                    self._hold(enrolments, why)

    def _erase(self, alias: bytes, erasure: Row) -> None:
        store, body = self._store, self._body(erasure)
        why = body.why if isinstance(body, Erased) else ""
        for owner in store.sharing.owners_of(alias):
            leaving = Leaving(owner, store.customers.id_of(owner), time.time() * (why == EXPIRED))
            with _from(erasure.author):
                forget(store, [leaving], why)

    def _enrol(self, alias: bytes, live: list[Row]) -> None:
        store = self._store
        bodies = {row: body for row in live if isinstance(body := self._body(row), Enrolled)}
        if not bodies:
            return
        # The first under each subject counts, so a later one cannot pose as its copy.
        by_subject = {
            row.header.subject: body.version(row.header.subject, row.author)
            for row, body in reversed(bodies.items())
        }
        versions = [by_subject[subject] for subject in sorted(by_subject)]
        if len(owners := store.customers.owners_named(versions[0].record.customer)) > 1:
            return  # two spellings from store version 1, which stay as they are
        held = store.customers.readable(owners[0]) if owners else []
        if owners and not held:
            store.customers.remove(owners[0])  # damage took the id that the rest is sealed under
        apart = not all(one.goes_with(other) for one, other in combinations(versions, 2))
        last, newest = list(bodies.items())[-1]
        with _from(last.author):
            enrolment, event = self._install(versions, held, apart)
            if event:
                store.audit.record(event, enrolment.record.handle, str(newest.kind.modality))
        owner = enrolment.owner
        store.sharing.set_alias(owner, alias)
        if apart or enrolment.disputed:
            store.rivals.put(owner, versions if apart else [])
        for at, body in enumerate(bodies.values()):
            self._visit(owner, body.note.visited, first=not (held or at))
            self._log.lift(alias, body.note.lifts)
        if event == "replace" and not self._log.holds(alias):
            store.customers.set_tries(owner, Tries())

    def _install(
        self, versions: list[Version], held: list[Enrolment], apart: bool
    ) -> tuple[Enrolment, str]:
        """One enrolment of each modality. Returns any of them, and the audit log's word."""
        store, live = self._store, {version.subject for version in versions}
        kept = {e.modality: e for e in held if e.subjects and live.issuperset(e.subjects)}
        going = [m for m in store.customers.numbers(held[0].owner) if m not in kept] if held else []
        if going:
            store.retire(held[0].owner, going)
        known = held[0].record if held else replace(versions[0].record, handle=secrets.token_hex(8))
        before = len(kept)
        for version in versions:
            if version.modality not in kept:
                record = replace(version.record, customer=known.customer, handle=known.handle)
                kept[version.modality] = store.enrol(
                    record, version.captures, None, [version.subject]
                )
        if apart:
            event = "rival enrolment"
        elif going or (held and held[0].disputed):
            event = "replace"
        else:
            event = "" if len(kept) == before else "add references" if held else "enrol"
        return next(iter(kept.values())), event

    def _take_note(self, alias: bytes, row: Row, note: Note, enrolments: list[Enrolment]) -> None:
        store, owner = self._store, enrolments[0].owner
        if row.header.change is Change.HOLD:
            if row.number in {standing.number for standing in self._log.holds(alias)}:
                self._log.set_effect(row, Effect.APPLIED)
                self._hold(enrolments, "set")
            return
        self._log.set_effect(row, Effect.APPLIED)
        self._visit(owner, note.visited)
        if self._log.lift(alias, note.lifts) and not self._log.holds(alias):
            store.customers.set_tries(owner, Tries())
            store.audit.record("hold", enrolments[0].record.handle, "lifted")
        if is_trace(note.trace) and note.trace not in self._accepted(owner):
            store.traces.add(enrolments[0], Seen.ACCEPTED, note.trace)

    def _accepted(self, owner: bytes) -> list[bytes]:
        with suppress(DamagedError):
            return [t.data for t in self._store.traces.of(owner) if t.role == Seen.ACCEPTED]
        return []

    def _hold(self, enrolments: list[Enrolment], why: str) -> None:
        hold(self._store, enrolments)
        self._store.audit.record("hold", enrolments[0].record.handle, why)

    def _visit(self, owner: bytes, when: float | None, first: bool = False) -> None:
        """A date that lies ahead of both this till's clock and the hub's leaves them undated."""
        visits = self._store.visits
        if when is None or (
            when > time.time() + DAY and when > self._store.sharing.progress.hub_time + DAY
        ):
            visits.set(owner, None)
        elif first or when > (visits.last(owner) or when):
            visits.set(owner, when)

    def _body(self, row: Row) -> Body | None:
        try:
            return self._opened.get(row.digest) or unseal(self._group, self._log.content(row))
        except ProtocolError as error:
            log.warning("passed over a record from %s: %s", row.author, error)
            return None


@contextmanager
def _from(till: str) -> Iterator[None]:
    """The audit log names the till that a change came from."""
    before = ACTOR.set(f"till {till}")
    try:
        yield
    finally:
        ACTOR.reset(before)
