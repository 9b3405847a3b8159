"""Backups and transfers: customers in an encrypted file, which needs no key of the store's."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from edge_agent.errors import StoreError
from edge_agent.guards.tries import Tries
from edge_agent.store import codec
from edge_agent.store.archive import read_archive, write_archive
from edge_agent.store.audit import Entry
from edge_agent.store.customers import Customer, Enrolment, Role
from edge_agent.store.database import RETENTION
from edge_agent.store.erasures import Row
from edge_agent.store.traces import Seen
from edge_agent.till.verifier import Verifier

TRANSFER_DAYS = 7
"""The receiving till cannot know of a later erasure at the sender, so a transfer soon expires."""
_REFERENCES = (Role.REFERENCE, Role.LEARNED)
_SAMPLES = (Role.GENUINE, Role.FORGED)


class _Head(Struct, tag="head"):
    made_at: float
    transfer: bool
    erasures: list[Row]
    retention: bytes | None


class _Logged(Struct, tag="audit"):
    entry: Entry


class _Dossier(Struct, tag="customer"):
    record: Customer
    allows_training: bool
    used_at: float
    tries: Tries
    captures: list[tuple[Role, bytes]]
    traces: list[tuple[Seen, bytes]]


_RECORDS: msgspec.msgpack.Decoder[_Head | _Logged | _Dossier] = msgspec.msgpack.Decoder(
    _Head | _Logged | _Dossier
)


def backup(till: Verifier, path: Path, passphrase: str) -> int:
    """Every customer, the erasures and the audit log, as of one moment. Returns how many."""

    def records() -> Iterator[Struct]:
        yield _Head(
            time.time(), False, till.store.erasures.rows(), till.store.database.fact(RETENTION)
        )
        yield from (_Logged(entry) for entry, _ in till.store.audit.entries())
        yield from (_dossier(till, e, _REFERENCES + _SAMPLES) for e in till.store.customers)

    with till.store.database.transaction():
        till.store.audit.record("backup")
    with till.store.database.snapshot():
        write_archive(path, passphrase, map(msgspec.msgpack.encode, records()))
        return len(till.store.customers)


def send(till: Verifier, customers: Sequence[str], path: Path, passphrase: str, keep: bool) -> None:
    """Write a transfer. Training samples stay behind. Unless `keep`, the customers then leave."""
    with till.store.database.snapshot():
        chosen = [
            e for name in dict.fromkeys(customers) for e in till.store.customers.find_all(name)
        ]
        records = (
            _Head(time.time(), True, [], None),
            *(_dossier(till, e, _REFERENCES) for e in chosen),
        )
    write_archive(path, passphrase, map(msgspec.msgpack.encode, records))
    with till.store.database.transaction():
        for enrolment in chosen:
            till.store.audit.record(
                "transfer out", enrolment.record.handle, "kept" if keep else "removed"
            )
            if not keep:
                till.store.customers.remove(enrolment)
    till.store.database.flush_deletions()


def restore(till: Verifier, path: Path, passphrase: str) -> Counter[str]:
    """Add a backup's or a transfer's enrolments, all or none. It overwrites nothing.

    Returns how many were `added`, `already here`, and `erased` since.
    """
    counts: Counter[str] = Counter({"added": 0, "already here": 0, "erased": 0})
    with till.store.database.transaction():
        adopt_log = till.store.audit.empty
        for record in map(_RECORDS.decode, read_archive(path, passphrase)):
            if isinstance(record, _Head):
                _take_head(till, head := record)
            elif isinstance(record, _Dossier):
                counts[outcome := _take(till, record, head.made_at)] += 1
                if head.transfer:
                    till.store.audit.record("transfer in", record.record.handle, outcome)
            elif adopt_log:
                till.store.audit.append(record.entry)
        if not head.transfer:
            till.store.audit.record(
                "restore", detail=", ".join(f"{n} {w}" for w, n in counts.items())
            )
    return counts


def _dossier(till: Verifier, enrolment: Enrolment, roles: Sequence[Role]) -> _Dossier:
    captures = [
        (role, codec.dump_capture(signature))
        for role in roles
        for signature in till.store.customers.captures(enrolment, role)
    ]
    facts = enrolment.record, enrolment.allows_training, enrolment.used_at, enrolment.tries
    return _Dossier(*facts, captures, till.store.traces.of(enrolment))


def _take_head(till: Verifier, head: _Head) -> None:
    if head.transfer and time.time() - head.made_at > TRANSFER_DAYS * 86400:
        raise StoreError(f"the transfer is over {TRANSFER_DAYS} days old; have it made again")
    till.store.erasures.merge(head.erasures)
    if head.retention and not till.store.database.fact(RETENTION):
        till.store.database.set_fact(RETENTION, head.retention)


def _take(till: Verifier, dossier: _Dossier, made_at: float) -> str:
    record = dossier.record
    if till.store.erasures.latest(record.customer, "everything") >= record.enrolled_at:
        return "erased"
    if any(
        e.record.kind.modality is record.kind.modality
        for e in till.store.customers.of(record.customer)
    ):
        return "already here"
    trains = (
        dossier.allows_training
        and till.store.erasures.latest(record.customer, "training") < made_at
    )
    enrolment = till.store.customers.add(record, replace=False, allow_training=trains)
    till.store.customers.set_tries(enrolment, dossier.tries, dossier.used_at)
    for role, data in dossier.captures:
        if trains or role in _REFERENCES:
            till.store.customers.add_capture(enrolment, role, codec.load_capture(data))
    for seen, trace in dossier.traces:
        till.store.traces.add(enrolment, seen, trace)
    return "added"
