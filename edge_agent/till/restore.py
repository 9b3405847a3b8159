"""Take in the customers of a backup or a transfer, in short turns between payments."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from edge_agent.errors import StoreError
from edge_agent.guards.clock import DAY
from edge_agent.store import codec
from edge_agent.store.archive_records import (
    REFERENCES,
    Archived,
    Dossier,
    DrillCaptures,
    Drilling,
    Head,
    Logged,
    Receipted,
    read_records,
)
from edge_agent.store.audit import Entry
from edge_agent.store.captures import Role
from edge_agent.store.database import turns
from edge_agent.store.enrolment import Record
from edge_agent.store.erasures import What
from edge_agent.store.migrations import RECEIPT_DAYS, RECEIPT_KEY, RETENTION
from edge_agent.store.rivals import Dispute
from edge_agent.store.store import Store
from edge_agent.store.traces import OF_REFERENCES

TRANSFER_DAYS = 7
"""The receiving till cannot know of a later erasure at the sender, so a transfer soon expires."""


class Archive:
    """A backup or a transfer. It is read to its end first, so that a bad one changes nothing."""

    def __init__(self, path: Path, passphrase: str):
        self._records = partial(read_records, path, passphrase)
        (self._head,) = (record for record in self._records() if isinstance(record, Head))
        if self._head.transfer and abs(time.time() - self._head.made_at) > TRANSFER_DAYS * DAY:
            raise StoreError(
                f"the transfer is over {TRANSFER_DAYS} days old, or a till's clock is wrong; "
                "have it made again"
            )

    def restore(self, store: Store) -> Counter[str]:
        """It overwrites no sound enrolment. If it is cut off, running it again finishes it.

        Returns how many enrolments were `added`, `already here`, and `erased` since.
        """
        head, intake = self._head, _Intake(store, self._head)
        store.erasures.merge(head.erasures)
        _adopt_settings(store, head)
        for kind, records in groupby(self._records(), type):
            if kind is Logged:
                _adopt_log(store, (r.entry for r in records if isinstance(r, Logged)))
            elif kind is Receipted:
                intake.take_receipts(r for r in records if isinstance(r, Receipted))
            elif kind in (Drilling, DrillCaptures):
                intake.take_drills(records)
            else:
                intake.take_all(r for r in records if isinstance(r, Dossier))
        if not head.transfer:
            with store.database.transaction():
                detail = ", ".join(f"{count} {what}" for what, count in intake.counts.items())
                store.audit.record("restore", detail=detail)
        return intake.counts


def _adopt_settings(store: Store, head: Head) -> None:
    with store.database.transaction():
        for name, value in ((RETENTION, head.retention), (RECEIPT_DAYS, head.receipt_days)):
            if value and not store.database.fact(name):
                store.database.set_fact(name, value)
        if head.receipt_key and not len(store.receipts):  # so the bank knows it by one fingerprint
            store.database.set_fact(RECEIPT_KEY, head.receipt_key)


def _adopt_log(store: Store, entries: Iterator[Entry]) -> None:
    for turn in turns(store.audit.lacking(entries)):
        with store.database.transaction():
            for entry in turn:
                store.audit.append(entry)


class _Intake:
    def __init__(self, store: Store, head: Head):
        self._store, self._transfer, self._known = store, head.transfer, set(head.erasures)
        self._added: set[bytes] = set()
        self._current: set[str] = set()
        self.counts: Counter[str] = Counter({"added": 0, "already here": 0, "erased": 0})

    def take_all(self, dossiers: Iterator[Dossier]) -> None:
        for turn in turns(groupby(dossiers, lambda dossier: dossier.record.customer)):
            with self._store.database.transaction():
                for dossier in (one for _, theirs in turn for one in theirs):
                    self.counts[outcome := self._take(dossier)] += 1
                    if self._transfer:
                        self._store.audit.record("transfer in", dossier.record.handle, outcome)

    def take_receipts(self, receipts: Iterator[Receipted]) -> None:
        held = self._store.receipts
        for turn in turns(receipts):
            with self._store.database.transaction():
                for one in turn:
                    receipt, personal = one.signed.receipt, one.personal
                    here = held.of_transaction(receipt.transaction)
                    if all(filed.signed.receipt.serial != receipt.serial for filed in here):
                        gone = personal and (
                            self._erased_since(personal.customer, "everything")
                            or self._gone(personal.customer)
                        )
                        held.add(one.signed, None if gone else personal, one.made_at)

    def take_drills(self, records: Iterator[Archived]) -> None:
        """Those who are here stay as they are. Imitations by one who has withdrawn stay out."""
        drills = self._store.drills
        for record in records:
            with self._store.database.transaction():
                here = drills.writers()
                if isinstance(record, Drilling):
                    taken = {(writer.code, writer.modality) for writer in here}
                    for writer in record.writers:
                        withdrawn = self._erased_since(writer.code, "drills")
                        if not withdrawn and (writer.code, writer.modality) not in taken:
                            drills.put_writer(writer)
                elif isinstance(record, DrillCaptures) and record.writer in here:
                    hands = () if drills.captures(record.writer) else [w.number for w in here]
                    for held, data in (pair for pair in record.captures if pair[0].hand in hands):
                        signature = codec.load_capture(data)
                        drills.add(record.writer, held.role, held.hand, held.made_at, signature)

    def _take(self, dossier: Dossier) -> str:
        store, record = self._store, dossier.record
        if dossier.subjects and self._is_current(dossier):
            self._current.add(record.customer)
        if self._erased_since(record.customer, "everything") or self._gone(record.customer):
            return "erased"
        owner = store.database.cipher.pseudonym(record.customer)
        if set(store.customers.owners_named(record.customer)) <= self._added:
            self._added.add(owner)
        elif not self._repairs(owner, record):
            return "already here"
        references = (data for role, data in dossier.captures if role in REFERENCES)
        record = record.with_rhythm_of(map(codec.load_capture, references))
        new, enrolment = (
            owner in self._added,
            store.customers.add(record, subjects=dossier.subjects),
        )
        trains = dossier.allows_training and not self._erased_since(record.customer, "training")
        if new:
            store.customers.set_consent(owner, trains or enrolment.allows_training)
            store.customers.set_tries(owner, max(enrolment.tries, dossier.tries))
            store.visits.set(owner, max(enrolment.used_at or 0, dossier.used_at or 0))
        if new and dossier.disputed:
            store.rivals.mark(owner, Dispute.CONFLICT)
        for role, data in dossier.captures:
            consented = trains and (new or enrolment.allows_training)
            if role in (*REFERENCES, Role.UNCLEANED) or consented:
                store.captures.add(enrolment, role, codec.load_capture(data))
        for seen, trace in dossier.traces:
            if new or seen in OF_REFERENCES:
                store.traces.add(enrolment, seen, trace)
        return "added"

    def _repairs(self, owner: bytes, record: Record) -> bool:
        """Whether the enrolment is here, but damaged.

        A customer who is here gains no other modality, since a replacement may have dropped it.
        """
        if (modality := record.kind.modality) not in self._store.customers.numbers(owner):
            return False
        for held in self._store.customers.readable(owner):
            if held.modality is modality:
                same = held.record.enrolled_at == record.enrolled_at
                return same and self._store.captures.count_sound(held) < record.references
        return True  # its record is damaged beyond repair

    def _gone(self, customer: str) -> bool:
        """Whether the group erased them, perhaps before this till ever met them."""
        return bool(self._store.sharing.erasures_of(customer)) and customer not in self._current

    def _is_current(self, dossier: Dossier) -> bool:
        """Whether the group still has this very enrolment, which then came after its erasures."""
        customers = self._store.customers
        owners = customers.owners_named(dossier.record.customer)
        held = {s for owner in owners for e in customers.readable(owner) for s in e.subjects}
        return not held.isdisjoint(dossier.subjects)

    def _erased_since(self, customer: str, what: What) -> bool:
        return any(
            erasure.what == what and erasure.stands and erasure not in self._known
            for erasure in self._store.erasures.of(customer)
        )
