"""Write backups and transfers: customers in an encrypted file, which needs no key of the store's.

Each customer is read in a short transaction of their own, so payments and erasures never wait.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from broker.support.sqlite import is_unwritable
from edge_agent.errors import DamagedError, StoreError
from edge_agent.guards.clock import is_plausible
from edge_agent.store import codec
from edge_agent.store.archive import write_archive
from edge_agent.store.archive_records import (
    BACKED_UP,
    REFERENCES,
    Dossier,
    DrillCaptures,
    Drilling,
    Head,
    Logged,
    Receipted,
)
from edge_agent.store.audit import Entry
from edge_agent.store.captures import Role
from edge_agent.store.database import KEY_FILE, turns
from edge_agent.store.files import copy_store
from edge_agent.store.key_file import find_key
from edge_agent.store.migrations import RECEIPT_DAYS, RECEIPT_KEY, RETENTION
from edge_agent.store.store import Store


@dataclass
class Saved:
    customers: int = 0
    left_out: list[str] = field(default_factory=list)
    """Those who have an enrolment that is damaged beyond repair."""
    warnings: list[str] = field(default_factory=list)


def backup(home: Path, path: Path, passphrase: str) -> Saved:
    """Every customer and receipt, the drills, the erasures and the audit log."""
    try:
        with Store(home) as store:
            return _backup(store, path, passphrase)
    except StoreError as error:
        if not is_unwritable(error):
            raise
    # A full or failing disk is when a backup matters most.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        copy_store(home, Path(folder))
        with Store(Path(folder), find_key(home / KEY_FILE, may_create=False)) as copy:
            saved = _backup(copy, path, passphrase)
    saved.warnings.append(f"{home} is full or read-only, so its audit log lacks this backup")
    return saved


def _backup(store: Store, path: Path, passphrase: str) -> Saved:
    saved, head = Saved(), Head(time.time(), False, [], None)
    # Under the write lock, so that no erasure is half done.
    with store.database.transaction():
        store.audit.record("backup")
        try:
            head.erasures = store.erasures.all()
            facts = map(store.database.fact, (RETENTION, RECEIPT_DAYS, RECEIPT_KEY))
            head.retention, head.receipt_days, head.receipt_key = facts
        except StoreError as error:
            if is_unwritable(error):
                raise
            saved.warnings.append(f"the erasures or the settings are not saved: {error}")

    def records() -> Iterator[Struct]:
        yield head
        yield from map(Logged, _log(store, saved))
        for owner in store.customers.owners():
            yield from _salvaged(store, owner, saved)
        yield from _receipts(store, saved)
        yield from _drills(store, saved)

    write_archive(path, passphrase, map(msgspec.msgpack.encode, records()))
    return saved


def _log(store: Store, saved: Saved) -> Iterator[Entry]:
    yield from store.audit.legible(end := store.audit.end())
    if not store.audit.is_intact(end):
        # A restore seals the log anew, so the doubt must be written into it.
        why = "the audit log up to here was damaged or tampered with"
        saved.warnings.append("the audit log is damaged or was tampered with; the backup says so")
        yield Entry(round(time.time(), 3), "damage", "", "local", why)


def _receipts(store: Store, saved: Saved) -> Iterator[Receipted]:
    unread = len(store.receipts)
    for filed in store.receipts:
        unread -= 1
        yield Receipted(filed.signed, filed.personal, filed.made_at)
    if unread > 0:
        saved.warnings.append(f"{unread} receipts are not saved: damaged, or expired meanwhile")


def _drills(store: Store, saved: Saved) -> Iterator[Drilling | DrillCaptures]:
    try:
        yield Drilling(writers := store.drills.writers())
        for writer in writers:
            held = store.drills.signatures(writer)
            yield DrillCaptures(writer, [(c, codec.dump_capture(its)) for c, its in held])
    except StoreError as error:
        if is_unwritable(error):
            raise
        saved.warnings.append(f"the drills are not all saved: {error}")


def _salvaged(store: Store, owner: bytes, saved: Saved) -> list[Dossier]:
    """What can be saved of one customer."""
    dropped = []
    try:
        try:
            dossiers = _dossiers(store, owner, BACKED_UP)
        except DamagedError:
            dropped = store.mend(owner)
            dossiers = _dossiers(store, owner, BACKED_UP)
        whole = len(dossiers) >= len(store.customers.numbers(owner))
    except StoreError as error:
        if is_unwritable(error):
            raise
        dossiers, whole = [], False
    if dropped or not whole:
        customer = store.customers.id_of(owner)
        name = repr(customer) if customer else "one whose id cannot be read"
        if whole:
            saved.warnings.append(
                f"customer {name} is saved without a damaged {', '.join(dropped)}"
            )
        else:
            saved.left_out.append(name)
    saved.customers += bool(dossiers)
    return dossiers


def _dossiers(store: Store, owner: bytes, roles: Sequence[Role]) -> list[Dossier]:
    """One for each enrolment that has references. The first carries the customer's own traces."""
    dossiers: list[Dossier] = []
    with store.database.snapshot():
        traces = store.traces.of(owner)
        for enrolment in store.customers.readable(owner):
            record = enrolment.record
            if not record.references:
                continue
            captures = [
                (role, codec.dump_capture(signature))
                for role in roles
                for signature in store.captures.of(enrolment, role)
            ]
            counted = record.references + record.learned + record.from_visits
            if sum(role in REFERENCES for role, _ in captures) != counted:
                raise DamagedError(f"customer {record.customer!r} lacks a reference", owner)
            its = (enrolment.number,) if dossiers else (enrolment.number, None)
            own = [(traced.role, traced.data) for traced in traces if traced.enrolment in its]
            facts = enrolment.allows_training, enrolment.used_at, enrolment.tries
            shared = enrolment.subjects, enrolment.disputed
            dossiers.append(Dossier(record, *facts, captures, own, *shared))
    return dossiers


def send(store: Store, customers: Sequence[str], path: Path, passphrase: str, keep: bool) -> None:
    """Write a transfer. Training samples stay behind. Unless `keep`, the customers then leave."""
    if not is_plausible(now := time.time()):
        raise StoreError("this till's clock is wrong, so the transfer would seem expired; set it")
    if not keep and (group := store.sharing.group):
        raise StoreError(
            f"the group {group.name} shares its customers, so none can leave this till alone; "
            "transfer them without --remove, and erase them if they are to leave the group"
        )
    chosen = {e.owner: e.record for name in customers for e in store.customers.find_all(name)}
    known = [
        erasure for record in chosen.values() for erasure in store.erasures.of(record.customer)
    ]

    def records() -> Iterator[Struct]:
        yield Head(now, True, known, None)
        for owner, record in chosen.items():
            if not (found := store.despite_damage(partial(_dossiers, store, owner, REFERENCES))):
                raise StoreError(f"customer {record.customer!r} has no references left to send")
            yield from found

    write_archive(path, passphrase, map(msgspec.msgpack.encode, records()))
    for turn in turns(chosen.items()):
        with store.database.transaction():
            for owner, record in turn:
                store.audit.record("transfer out", record.handle, "kept" if keep else "removed")
                if not keep:
                    store.customers.remove(owner)
    store.database.flush_deletions()
