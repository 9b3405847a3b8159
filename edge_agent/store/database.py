"""Open the SQLite file, and never put an empty one in the place of a lost one."""

import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from broker.support.files import write_atomically
from edge_agent.errors import StoreError
from edge_agent.store.cipher import Cipher, find_key, read_key

VERSION = 1
BUSY_SECONDS = 30
AUDIT_HEAD, RETENTION = "audit head", "retention"  # the names of facts

# Enrolment numbers are never reused, so work begun for a replaced enrolment cannot land on its
# successor. Every table hangs from one, so deleting it leaves nothing of the customer.
_OWNED = "enrolment INTEGER NOT NULL REFERENCES enrolments ON DELETE CASCADE"
_ROW = f"id INTEGER PRIMARY KEY AUTOINCREMENT, {_OWNED}, role TEXT NOT NULL"
_SCHEMA = (
    "CREATE TABLE key_check (value BLOB NOT NULL)",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, sealed BLOB NOT NULL)",
    "CREATE TABLE audit (id INTEGER PRIMARY KEY, entry BLOB NOT NULL)",
    """CREATE TABLE enrolments (id INTEGER PRIMARY KEY AUTOINCREMENT,
        owner BLOB NOT NULL, modality TEXT NOT NULL, record BLOB NOT NULL, used_at REAL NOT NULL,
        failures INTEGER DEFAULT 0, failed_at REAL DEFAULT 0, UNIQUE (owner, modality))""",
    f"CREATE TABLE consents ({_OWNED} PRIMARY KEY)",
    f"CREATE TABLE captures ({_ROW}, verdict INTEGER, sealed BLOB)",
    f"CREATE TABLE traces ({_ROW}, sealed BLOB)",
    f"CREATE TABLE verdicts ({_ROW}, decision TEXT, request BLOB, sealed BLOB)",
    *(f"CREATE INDEX {t}_of ON {t} (enrolment, role)" for t in ("captures", "traces", "verdicts")),
    f"""CREATE TABLE templates ({_OWNED}, kind TEXT, model TEXT, sealed BLOB,
        UNIQUE (enrolment, kind))""",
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
        self.key_file, self.next_key_file = home / "store.key", home / "store.key.next"
        self._lock = threading.RLock()
        marker = home / "store.created"
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            existed = marker.exists()
            if existed and not (self.path.exists() and self.path.stat().st_size):
                raise StoreError(
                    f"the store {self.path} is missing or empty: put it back, restore a backup "
                    f"with --set-aside, or delete {marker} to start with no customers"
                )
            if not self.path.exists():
                self.path.touch(mode=0o600)
            with self._translated():
                self._connection = sqlite3.connect(
                    self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
            try:
                self.cipher = self._prepare(key, may_create=not existed)
            except BaseException:
                self.close()
                raise
            if not existed:
                write_atomically(marker, b"")
        except OSError as error:
            raise StoreError(f"{error.filename or home}: {error.strerror}") from error

    def _prepare(self, key: bytes | None, may_create: bool) -> Cipher:
        for setting in ("foreign_keys=ON", "secure_delete=ON", "synchronous=FULL"):
            self.query(f"PRAGMA {setting}")
        if may_create:
            self._use_write_ahead_log()
            with self.transaction():
                if not self.query("SELECT 1 FROM sqlite_master"):
                    self.cipher = Cipher(key or find_key(self.key_file, may_create=True))
                    for statement in (*_SCHEMA, f"PRAGMA user_version={VERSION}"):
                        self.query(statement)
                    self.query("INSERT INTO key_check VALUES (?)", (self.cipher.check,))
                    self.set_fact(AUDIT_HEAD, b"")
        if (version := self.query("PRAGMA user_version")[0][0]) != VERSION:
            raise StoreError(
                f"{self.path} has store version {version}; this tillsign reads {VERSION}"
            )
        checks = self.query("SELECT value FROM key_check")
        if self.next_key_file.exists() and checks == [
            (Cipher(read_key(self.next_key_file)).check,)
        ]:
            self.next_key_file.replace(self.key_file)  # a rotation was cut off after its commit
        cipher = Cipher(key or find_key(self.key_file, may_create=False))
        if checks != [(cipher.check,)]:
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
        try:
            with self._lock:
                return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def fact(self, name: str) -> bytes | None:
        rows = self.query("SELECT sealed FROM facts WHERE name = ?", (name,))
        return self.cipher.open(rows[0][0], b"", name) if rows else None

    def set_fact(self, name: str, value: bytes) -> None:
        self.query(
            "INSERT INTO facts VALUES (?, ?) ON CONFLICT DO UPDATE SET sealed = excluded.sealed",
            (name, self.cipher.seal(value, b"", name)),
        )

    def keep_newest(self, table: str, enrolment: int, role: str, count: int) -> None:
        self.query(
            f"""DELETE FROM {table} WHERE id IN (SELECT id FROM {table}
            WHERE enrolment = ? AND role = ? ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (enrolment, role, count),
        )

    def transaction(self) -> AbstractContextManager[None]:
        """All of the block's writes are on disk when it ends, or none of them."""
        return self._begun("IMMEDIATE")

    def snapshot(self) -> AbstractContextManager[None]:
        """The block reads the store as of one moment, while other processes write."""
        return self._begun("DEFERRED")

    def claim(self) -> None:
        """Keep all other connections out until this one closes."""
        with self._lock, self._translated():
            _claim(self._connection, self.path)

    @contextmanager
    def _begun(self, how: str) -> Iterator[None]:
        with self._lock:
            self.query(f"BEGIN {how}")
            try:
                yield
                self.query("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.query("ROLLBACK")

    def flush_deletions(self) -> None:
        """Empty the write-ahead log, which still holds the pages that were overwritten."""
        if self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreError(
                "it is done, but a long read such as a backup keeps the old data in "
                f"{self.path}-wal; the next erase, or closing the store, removes it"
            )

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: sqlite3.Error) -> StoreError:
        return StoreError(f"the store {self.path} cannot be used: {error}")


def _claim(connection: sqlite3.Connection, path: Path) -> None:
    connection.execute("PRAGMA busy_timeout=1000")
    try:
        connection.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        connection.execute("PRAGMA locking_mode=NORMAL")
        raise StoreError(f"{path} is in use; stop the service and the agent") from error


def set_aside(home: Path) -> Path:
    """Move a store that cannot be opened, and its key, out of the way of a restore."""
    store = home / "store.sqlite"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(store)) as connection:
        _claim(connection, store)
    folder = Path(tempfile.mkdtemp(prefix="set-aside-", dir=home))
    for path in home.glob("store.*"):
        path.rename(folder / path.name)
    return folder
