"""Make records of what happened at this till.

This is done before any record of another till is applied. So the log still shows just what the
till knew when each thing happened, and a payment or an enrolment need not write that down.
"""

import hashlib
import hmac
import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress

from broker.protocol.messages import encode
from broker.protocol.sharing import Entry
from broker.protocol.sharing_records import MAX_RECORD_BYTES, Change, Header, record_id
from broker.support.errors import ProtocolError
from edge_agent.errors import DamagedError
from edge_agent.guards.clock import DAY
from edge_agent.sharing.bodies import Body, Enrolled, Erased, Note, seal, unseal
from edge_agent.sharing.log import Log, Owed, Row
from edge_agent.sharing.projection import Projection
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import Role
from edge_agent.store.codec import pack_capture
from edge_agent.store.enrolment import Enrolment, Origin
from edge_agent.store.group import Group, News
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen

log = logging.getLogger(__name__)

_MAX_CAPTURE_BYTES = MAX_RECORD_BYTES - 2**16


class Outgoing:
    def __init__(self, store: Store, group: Group, till: str):
        self._store, self._group, self._till = store, group, till
        self._log, self._projection = Log(store.database), Projection(store, group)

    def step(self) -> bool:
        """Record one thing, inside a transaction. False if there was none.

        Erasures come first: whatever of their customers is still here was made after them.
        """
        sharing = self._store.sharing
        if news := sharing.next_news(erasure=True):
            self._share_erasure(news)
        elif owner := self._store.customers.next_unshared():
            self._share_customer(owner)
            return True
        elif news := sharing.next_news(erasure=False):
            self._share_note(news)
        else:
            return False
        sharing.told(news)
        return True

    def reseal(self, row: Row) -> None:
        """Under the newest key, so that a revoked till cannot read what is sent from now on."""
        with suppress(ProtocolError):
            body = unseal(self._group, self._log.content(row))
            data = encode(content := seal(self._group, row.header, body))
            self._log.rewrite(row, content.header, record_id(data), data)

    def _share_erasure(self, news: News) -> None:
        if news.alias and news.subject:
            header = Header(Change.ERASURE, news.alias, news.subject, "")
            self._add(header, Erased((news.why or "")[:200]), Owed.ERASURE)

    def _share_note(self, news: News) -> None:
        if not (news.owner and (alias := self._store.sharing.alias_of(news.owner))):
            return
        if news.change == Change.HOLD:
            header = Header(Change.HOLD, alias, secrets.token_hex(8), "", self._erasures(alias))
            self._add(header, Note(), Owed.NEW)
            return
        trace = dict(self._accepted(news.owner)).get(news.trace or 0, b"")
        self._share_visit(alias, self._note(news.owner, alias, False, trace))

    def _share_visit(self, alias: bytes, note: Note) -> None:
        """It is named after its trace, so that one capture is known wherever it turns up."""
        named = hmac.digest(self._group.naming, b"\0" + note.trace, "sha256")
        subject = named[:8].hex() if note.trace else secrets.token_hex(8)
        if not (note.brought and any(r.header.subject == subject for r in self._log.of(alias))):
            header = Header(Change.VISIT, alias, subject, "", self._erasures(alias))
            self._add(header, note, Owed.OLD if note.brought else Owed.NEW)

    def _share_customer(self, owner: bytes) -> None:
        store = self._store
        enrolments = store.customers.readable(owner)
        for number in set(store.customers.numbers(owner).values()) - {e.number for e in enrolments}:
            store.customers.set_shared(number, ())
        if not enrolments:
            return
        store.sharing.set_alias(owner, alias := self._group.alias(enrolments[0].record.customer))
        rows = self._log.of(alias)
        subjects = {e.number: () if e.unshared else e.subjects for e in enrolments}
        for enrolment in enrolments:
            if enrolment.unshared:
                beside = [subject for known in subjects.values() for subject in known]
                subjects[enrolment.number] = made = self._share_enrolment(enrolment, alias, beside)
                store.customers.set_shared(enrolment.number, made)
        if any(enrolment.unshared is Origin.BROUGHT for enrolment in enrolments):
            erased = any(row.header.change is Change.ERASURE for row in rows)
            for _, trace in [] if erased else self._accepted(owner):
                self._share_visit(alias, self._note(owner, alias, True, trace))
            if rows:
                self._projection.follow(alias)

    def _share_enrolment(
        self, enrolment: Enrolment, alias: bytes, beside: list[str]
    ) -> tuple[str, ...]:
        """Returns its subjects, which are none if it must stay at this till."""
        record, live = enrolment.record, self._log.of(alias, Change.ENROLMENT)
        if any(row.header.subject in enrolment.subjects for row in live):
            return enrolment.subjects
        references = self._sound_references(enrolment)
        captures = [pack_capture(reference) for reference in references]
        if not 0 < sum(map(len, captures)) < _MAX_CAPTURE_BYTES:
            why = "the references are damaged or too large, or others claim the same id"
            log.warning("the audit log's %s is not shared: %s", record.handle, why)
            self._store.audit.record("not shared", record.handle, why)
            return ()
        subject = (*enrolment.subjects, _subject(enrolment, references))[0]
        if brought := enrolment.unshared is Origin.BROUGHT:
            if any(row.header.subject == subject for row in live):
                return (subject,)
            header = Header(Change.ENROLMENT, alias, subject, "")
        else:
            header = self._knowing_header(alias, subject, live, beside)
        note = self._note(enrolment.owner, alias, brought, lifting=bool(header.replaces))
        facts = record.customer, record.kind, record.enrolled_at, record.consent, record.warnings
        body = Enrolled(*facts, captures, beside, note)
        self._add(header, body, Owed.OLD if brought else Owed.NEW)
        return (header.subject,)

    def _knowing_header(
        self, alias: bytes, subject: str, live: list[Row], beside: list[str]
    ) -> Header:
        """It replaces every live enrolment that the customer here no longer has."""
        going = [row.header for row in live if row.header.subject not in beside]
        replaces = frozenset(s for header in going for s in (header.subject, *header.replaces))
        if subject in replaces:  # the same captures again, under a clock that stands still
            subject = secrets.token_hex(8)
        return Header(Change.ENROLMENT, alias, subject, "", self._erasures(alias), replaces)

    def _sound_references(self, enrolment: Enrolment) -> list[Signature]:
        """Not those that were learned: each till judges by the originals what it may learn."""
        namesakes = len(self._store.customers.owners_named(enrolment.record.customer)) > 1
        with suppress(DamagedError):
            if not (namesakes or (enrolment.disputed and enrolment.unshared is Origin.BROUGHT)):
                return self._store.captures.of(enrolment, Role.REFERENCE)
        return []

    def _accepted(self, owner: bytes) -> list[tuple[int, bytes]]:
        try:
            traces = self._store.traces.of(owner)
        except DamagedError:
            return []
        return [(traced.number, traced.data) for traced in traces if traced.role == Seen.ACCEPTED]

    def _note(
        self, owner: bytes, alias: bytes, brought: bool, trace: bytes = b"", lifting: bool = True
    ) -> Note:
        holds = self._log.of(alias, Change.HOLD) if lifting and not brought else []
        self._log.lift(alias, lifts := [row.header.subject for row in holds])
        progress = self._store.sharing.progress
        slow = progress.hub_time - progress.heard_at > DAY
        return Note(None if slow else self._store.visits.last(owner), trace, lifts, brought)

    def _erasures(self, alias: bytes) -> frozenset[str]:
        """With those that it has only heard of, so that nothing dies before what it follows."""
        headers = [row.header for row in self._log.of(alias)]
        known = {header.subject for header in headers if header.change is Change.ERASURE}
        heard = (header.after for header in headers if header.change is Change.ENROLMENT)
        return frozenset(known.union(*heard))

    def _add(self, header: Header, body: Body, owed: Owed) -> None:
        data = encode(content := seal(self._group, header, body))
        self._log.add(content.header, record_id(data), self._till, Entry(data), owed)


def _subject(enrolment: Enrolment, references: Sequence[Signature]) -> str:
    """It follows from the content, so that the copy in a backup or a transfer is known again."""
    record = enrolment.record
    facts = record.customer, record.enrolled_at, [s.fingerprint for s in references]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
