"""A log of what was done, with no biometrics and no customer ids.

Each entry's hash covers the one before, and the last hash is sealed with the store's key. So
nobody without that key can change, drop or reorder entries unnoticed.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import reduce
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Struct

from edge_agent.errors import DamagedError, StoreError
from edge_agent.store.database import Database
from edge_agent.store.migrations import AUDIT_HEAD
from edge_agent.store.shorthand import in_full, shortened

ACTOR = ContextVar("actor", default="local")
"""Who is asking. The service sets it to the token's name."""


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    token = ACTOR.set(actor)
    try:
        yield
    finally:
        ACTOR.reset(token)


class Entry(Struct, frozen=True):
    time: float
    event: str
    subject: str
    """A customer's random handle. Once they are erased, nothing ties it to them."""
    actor: str
    detail: str


class End(NamedTuple):
    """Of the log, at one moment."""

    number: int
    length: int
    hash: bytes


_ENTRIES = msgspec.json.Decoder(Entry)


class Audit:
    def __init__(self, database: Database):
        self._db = database

    def record(self, event: str, subject: str = "", detail: str = "") -> None:
        """Call it inside the transaction of what it records."""
        self.append(Entry(round(time.time(), 3), event, subject, ACTOR.get(), detail))

    def append(self, entry: Entry) -> None:
        data = msgspec.json.encode(entry)
        self._db.query("INSERT INTO audit (entry) VALUES (?)", (shortened(data),))
        self._db.set_fact(AUDIT_HEAD, _link(self._head(), data))

    def end(self) -> End:
        """The log only grows, so what lies before this can be read with no long transaction."""
        with self._db.snapshot():
            ((last, count),) = self._db.query("SELECT max(id), count(*) FROM audit")
            return End(last or 0, count, self._head())

    def is_intact(self, end: End) -> bool:
        return reduce(_link, self._stored(end), b"") == end.hash

    def entries(self) -> Iterator[tuple[Entry, str]]:
        """Each with its hash. It checks the whole log first."""
        if not self.is_intact(end := self.end()):
            raise StoreError("the audit log was tampered with, or is damaged")
        digest = b""
        for data in self._stored(end):
            yield _ENTRIES.decode(data), (digest := _link(digest, data)).hex()

    def legible(self, end: End) -> Iterator[Entry]:
        """What can still be read, with no check."""
        for data in self._stored(end):
            with suppress(ValueError):
                yield _ENTRIES.decode(data)

    def lacking(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """The rest of `entries`, if this log is their beginning, as an empty one is."""
        end, rest = self.end(), iter(entries)
        start = reduce(_link, map(msgspec.json.encode, islice(rest, end.length)), b"")
        return rest if start == end.hash else iter(())

    def _head(self) -> bytes:
        """Payments go on after it is lost, but the log never passes its check again."""
        with suppress(DamagedError):
            if (head := self._db.fact(AUDIT_HEAD)) is not None:
                return head
        return b"lost"

    def _stored(self, end: End) -> Iterator[bytes]:
        sql = """SELECT id, CAST(entry AS BLOB) FROM audit
            WHERE id > ? AND id <= ? ORDER BY id LIMIT 1000"""
        number = -1
        while rows := self._db.query(sql, (number, end.number)):
            number = rows[-1][0]
            yield from (in_full(data) for _, data in rows)


def _link(previous: bytes, data: bytes) -> bytes:
    return hashlib.sha256(previous + data).digest()
