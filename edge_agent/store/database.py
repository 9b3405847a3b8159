"""Open the SQLite file, and never put an empty one in the place of a lost one."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from broker.files import write_atomically
from edge_agent.errors import StoreError
from edge_agent.store.cipher import Cipher, find_key

VERSION = 1
BUSY_SECONDS = 30

# Enrolment numbers are never reused, so work begun for a replaced enrolment cannot land on its
# successor. Every table hangs from one, so deleting it leaves nothing of the customer.
_OWNED = "enrolment INTEGER NOT NULL REFERENCES enrolments ON DELETE CASCADE"
_SCHEMA = (
    "CREATE TABLE key_check (value BLOB NOT NULL)",
    """CREATE TABLE enrolments (id INTEGER PRIMARY KEY AUTOINCREMENT,
        owner BLOB NOT NULL, modality TEXT NOT NULL, record BLOB NOT NULL,
        UNIQUE (owner, modality))""",
    f"CREATE TABLE consents ({_OWNED} PRIMARY KEY)",
    f"CREATE TABLE captures (id INTEGER PRIMARY KEY, {_OWNED}, role TEXT NOT NULL, sealed BLOB)",
    "CREATE INDEX captures_of ON captures (enrolment, role)",
    f"""CREATE TABLE templates ({_OWNED}, kind TEXT, model TEXT, sealed BLOB,
        UNIQUE (enrolment, kind))""",
    f"CREATE TABLE verdicts (id INTEGER PRIMARY KEY, {_OWNED}, at REAL, decision TEXT, model TEXT)",
    "CREATE INDEX verdicts_of ON verdicts (enrolment)",
    "CREATE TABLE outbox (round TEXT PRIMARY KEY, modality TEXT NOT NULL, payload BLOB NOT NULL)",
    """CREATE TABLE outbox_sources (round TEXT REFERENCES outbox ON DELETE CASCADE,
        enrolment INTEGER PRIMARY KEY REFERENCES consents ON DELETE CASCADE)""",
    """CREATE TRIGGER discard_update BEFORE DELETE ON consents BEGIN DELETE FROM outbox
        WHERE round IN (SELECT round FROM outbox_sources WHERE enrolment = old.enrolment); END""",
)


class Database:
    """One connection that threads may share. Other processes may have the file open too."""

    def __init__(self, home: Path, key: bytes | None = None):
        self.path = home / "store.sqlite"
        self._lock = threading.RLock()
        marker = home / "store.created"
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            existed = marker.exists()
            if existed and not (self.path.exists() and self.path.stat().st_size):
                raise StoreError(
                    f"the store {self.path} is missing or empty: restore it, "
                    f"or delete {marker} to start with no customers"
                )
            if not self.path.exists():
                self.path.touch(mode=0o600)
            with self._translated():
                self._connection = sqlite3.connect(
                    self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
            try:
                self.cipher = self._prepare(home / "store.key", key, may_create=not existed)
            except BaseException:
                self.close()
                raise
            if not existed:
                write_atomically(marker, b"")
        except OSError as error:
            raise StoreError(f"{error.filename or home}: {error.strerror}") from error

    def _prepare(self, key_file: Path, key: bytes | None, may_create: bool) -> Cipher:
        for setting in ("foreign_keys=ON", "secure_delete=ON", "synchronous=FULL"):
            self.query(f"PRAGMA {setting}")
        if may_create:
            self._use_write_ahead_log()
            with self.transaction():
                if not self.query("SELECT 1 FROM sqlite_master"):
                    check = Cipher(key or find_key(key_file, may_create=True)).check
                    for statement in (*_SCHEMA, f"PRAGMA user_version={VERSION}"):
                        self.query(statement)
                    self.query("INSERT INTO key_check VALUES (?)", (check,))
        if (version := self.query("PRAGMA user_version")[0][0]) != VERSION:
            raise StoreError(
                f"{self.path} has store version {version}; this tillsign reads {VERSION}"
            )
        cipher = Cipher(key or find_key(key_file, may_create=False))
        if self.query("SELECT value FROM key_check") != [(cipher.check,)]:
            raise StoreError(f"the key is not the one that {self.path} was encrypted with")
        return cipher

    def _use_write_ahead_log(self) -> None:
        """This one statement ignores the busy timeout when two processes create a store at once."""
        deadline = time.monotonic() + BUSY_SECONDS
        with self._translated():
            while True:
                try:
                    self._connection.execute("PRAGMA journal_mode=WAL")
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock, self._translated():
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes are on disk when it ends, or none of them."""
        with self._lock:
            self.query("BEGIN IMMEDIATE")
            try:
                yield
                self.query("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.query("ROLLBACK")

    def flush_deletions(self) -> None:
        """Empty the write-ahead log, which still holds the pages that were overwritten."""
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"the store {self.path} cannot be used: {error}") from error
