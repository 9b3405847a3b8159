"""Judge the records that a till hands in: keep each, hold it back, or refuse it."""

import hmac
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from cryptography import x509
from msgspec.structs import replace

from broker.fleet.groups import HubGroup
from broker.protocol.credentials import key_id, name_of
from broker.protocol.messages import encode
from broker.protocol.sharing import Entry, Fate
from broker.protocol.sharing_records import KEPT_NOTES, Change, Header, Opened, open_record
from broker.support.errors import ProtocolError
from trainer.coordinator.sharing.admissions import Member
from trainer.coordinator.sharing.store import Allowance, RecordStore, Stored
from trainer.coordinator.signed_link import complain_once

log = logging.getLogger(__name__)

TURN_SECONDS = 0.1
"""After this long the other tills get their turn. The till sends the rest again."""
MAX_HEADER_BYTES = 64 * 1024
MAX_NOTE_BYTES = 256 * 1024
"""For every record but an enrolment."""


@dataclass(frozen=True)
class Limits:
    """For each till."""

    changes: int = 20
    """Erasures, replacements and fraud holds in a day."""
    megabytes: int = 4000
    """Of the hub's disk, for the records that it made."""


class Intake:
    def __init__(self, store: RecordStore, authority: x509.Certificate, limits: Limits):
        self._store, self._authority, self._limits = store, authority, limits
        self.deleted = True
        """Beaten records may linger in the write-ahead log, as they may after a kill."""

    def take(self, till: Member, group: HubGroup, entries: Sequence[Entry]) -> list[Fate]:
        """The fates of the first entries, which are on disk when this returns."""
        fates, causes = [], set()
        with self._store.transaction():
            allowance = self._store.allowance(till.name, till.key)
            deadline = time.monotonic() + TURN_SECONDS
            for entry in entries:
                try:
                    fates.append(self._judge(till, group, entry, allowance))
                except ProtocolError as error:
                    fates.append(Fate.REFUSED)
                    causes.add(str(error))
                if time.monotonic() > deadline:
                    break
            self._store.set_allowance(till.name, allowance)
        if causes:
            complain_once(till.name, min(causes))
        return fates

    def holding(self, till: Member) -> bool:
        """A hold for want of room ends by itself, when there is room."""
        allowance = self._store.allowance(till.name, till.key)
        if allowance.unfit_bytes and self._has_room(till.name, allowance.unfit_bytes):
            with self._store.transaction():
                allowance = replace(self._store.allowance(till.name, till.key), unfit_bytes=0)
                self._store.set_allowance(till.name, allowance)
        return allowance.holding or bool(allowance.unfit_bytes)

    def changes_left(self, till: Member) -> int:
        """Of today's, without the operator's grant."""
        allowance = self._store.allowance(till.name, till.key)
        return 0 if allowance.holding else max(self._limits.changes - allowance.used_today, 0)

    def _judge(self, till: Member, group: HubGroup, entry: Entry, allowance: Allowance) -> Fate:
        id, stamp = group.group.id, hmac.digest(group.stamp_secret, entry.record, "sha256")[:16]
        record = self._open(till, id, entry, stamp)
        header, author = record.content.header, name_of(record.author)
        others = self._store.named(id, header.name)
        if any(other.id == record.id or other.header.beats(header) for other in others):
            return Fate.KEPT
        counted = author == till.name and header.change is not Change.ERASURE
        if counted and not self._fits(till.name, len(entry.record), allowance):
            return Fate.HELD
        if not entry.stamp and _weighty(header, others) and not self._spend(till.name, allowance):
            return Fate.HELD
        self._store.add(id, record.id, header, Entry(entry.record, stamp), author)
        for other in others:
            if header.beats(other.header):
                self._store.delete(other)
                self.deleted = True
        return Fate.KEPT

    def _open(self, till: Member, group: str, entry: Entry, stamp: bytes) -> Opened:
        """A till may hand back anyone's record that the hub once took, but add only its own."""
        record = open_record(group, entry.record, self._authority)
        if entry.stamp and not hmac.compare_digest(entry.stamp, stamp):
            raise ProtocolError("a record has a false stamp")
        if not entry.stamp and key_id(record.author) != till.key:
            raise ProtocolError("a new record is not the sender's own")
        header = record.content.header
        if len(encode(header)) > MAX_HEADER_BYTES or (
            header.change is not Change.ENROLMENT and len(entry.record) > MAX_NOTE_BYTES
        ):
            raise ProtocolError("a record is too large")
        return record

    def _has_room(self, till: str, size: int) -> bool:
        return self._store.bytes_of(till) + size <= self._limits.megabytes * 10**6

    def _fits(self, till: str, size: int, allowance: Allowance) -> bool:
        fits = self._has_room(till, size)
        if not fits and not allowance.unfit_bytes:
            log.error(
                "%s has used its %g MB of the hub's disk, so its new records wait: "
                "raise --max-megabytes, or revoke it",
                till,
                self._limits.megabytes,
            )
            allowance.unfit_bytes = size
        return fits

    def _spend(self, till: str, allowance: Allowance) -> bool:
        if allowance.holding:
            return False
        if not allowance.used_today:
            allowance.since, allowance.used = time.time(), 0
        if allowance.used < self._limits.changes:
            allowance.used += 1
        elif allowance.granted:
            allowance.granted -= 1
        else:
            allowance.holding = True
            log.error(
                "%s has made %d erasures, replacements and fraud holds in a day, so further ones "
                "wait: see tillsign-trainer groups, and allow them or revoke it",
                till,
                allowance.used,
            )
        return not allowance.holding


def _weighty(header: Header, others: Sequence[Stored]) -> bool:
    """Whether it takes something from a customer. A rival enrolment does: both get `review`."""
    if header.change is not Change.ENROLMENT:
        return header.change is not Change.VISIT
    subjects = [o.header.subject for o in others if o.header.change is Change.ENROLMENT]
    return bool(header.replaces or set(subjects) - {header.subject}) or len(subjects) >= KEPT_NOTES
