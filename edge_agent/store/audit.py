"""A log of what was done, with no biometrics and no customer ids.

Each entry's hash covers the one before, and the last hash is sealed with the store's key. So
nobody without that key can change, drop or reorder entries unnoticed.
"""

import hashlib
import time
from collections.abc import Iterator
from contextvars import ContextVar

import msgspec
from msgspec import Struct

from edge_agent.errors import StoreError
from edge_agent.store.database import AUDIT_HEAD, Database

ACTOR = ContextVar("actor", default="local")
"""Who is asking. The service sets it to the token's name."""


class Entry(Struct, frozen=True):
    time: float
    event: str
    subject: str
    """A customer's random handle. Once they are erased, nothing ties it to them."""
    actor: str
    detail: str


class Audit:
    def __init__(self, database: Database):
        self._db = database

    def record(self, event: str, subject: str = "", detail: str = "") -> None:
        """Call it inside the transaction of what it records."""
        self.append(Entry(round(time.time(), 3), event, subject, ACTOR.get(), detail))

    def append(self, entry: Entry) -> None:
        data = msgspec.json.encode(entry)
        self._db.query("INSERT INTO audit (entry) VALUES (?)", (data,))
        self._db.set_fact(AUDIT_HEAD, _link(self._db.fact(AUDIT_HEAD) or b"", data))

    @property
    def empty(self) -> bool:
        return self._db.fact(AUDIT_HEAD) == b""

    def entries(self) -> Iterator[tuple[Entry, str]]:
        """Each with its hash. Call it inside a snapshot. It checks the whole log first."""
        last = b""
        for _, last in self._chain():  # noqa: B007
            pass
        if last != self._db.fact(AUDIT_HEAD):
            raise StoreError("the audit log was tampered with, or is damaged")
        return ((msgspec.json.decode(data, type=Entry), h.hex()) for data, h in self._chain())

    def _chain(self) -> Iterator[tuple[bytes, bytes]]:
        number, digest = -1, b""
        sql = "SELECT id, CAST(entry AS BLOB) FROM audit WHERE id > ? ORDER BY id LIMIT 1000"
        while rows := self._db.query(sql, (number,)):
            number = rows[-1][0]
            for _, data in rows:
                yield data, (digest := _link(digest, data))


def _link(previous: bytes, data: bytes) -> bytes:
    return hashlib.sha256(previous + data).digest()
