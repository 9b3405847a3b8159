"""Open the SQLite file, and never put an empty one in the place of a lost one."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TypeVar

from broker.support.files import write_atomically
from broker.support.sqlite import BUSY_SECONDS, Sqlite
from edge_agent.errors import DamagedError, StoreError
from edge_agent.store.cipher import Cipher
from edge_agent.store.key_file import find_key, read_key
from edge_agent.store.migrations import AUDIT_HEAD, migrations

FILE, KEY_FILE, NEXT_KEY_FILE, MARKER = (
    f"store.{suffix}" for suffix in ("sqlite", "key", "key.next", "created")
)
CUSTOMER = "(SELECT id FROM customers WHERE owner = ?)"
"""For the tables with many short rows, which name a customer by number and not as `owner`."""
TURN_SECONDS = 0.04
REST_SECONDS = 0.01

T = TypeVar("T")


class Database(Sqlite):
    def __init__(self, home: Path, key: bytes | None = None):
        self.key_file, self.next_key_file = home / KEY_FILE, home / NEXT_KEY_FILE
        path, marker = home / FILE, home / MARKER
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            existed = marker.exists()
            if existed and not (path.exists() and path.stat().st_size):
                raise StoreError(
                    f"the store {path} is missing or empty: put it back, restore a backup "
                    f"with --set-aside, or delete {marker} to start with no customers"
                )
            super().__init__(path, StoreError)
            try:
                self.cipher = self._new_cipher(key) if self.version == 0 else self._cipher(key)
                self.migrate(migrations(self, self.cipher))
            except BaseException:
                self.close()
                raise
            if not existed:
                write_atomically(marker, b"")
        except OSError as error:
            raise StoreError(f"{error.filename or home}: {error.strerror}") from error

    def _new_cipher(self, key: bytes | None) -> Cipher:
        self.use_write_ahead_log()
        with self.transaction():  # processes that create one store at once must make one key
            if self.version:
                return self._cipher(key)
            return Cipher(key or find_key(self.key_file, may_create=True))

    def _cipher(self, key: bytes | None) -> Cipher:
        if self.next_key_file.exists() and self._fits(Cipher(read_key(self.next_key_file))):
            self.next_key_file.replace(self.key_file)  # a rotation was cut off after its commit
        if not self._fits(cipher := Cipher(key or find_key(self.key_file, may_create=False))):
            raise StoreError(f"the key is not the one that {self.path} was encrypted with")
        return cipher

    def _fits(self, cipher: Cipher) -> bool:
        """Either of two records proves it, so that damage to one locks nobody out."""
        for (sealed,) in self.query("SELECT sealed FROM facts WHERE name = ?", (AUDIT_HEAD,)):
            with suppress(DamagedError):
                cipher.open(sealed, b"", AUDIT_HEAD)
                return True
        return self.query("SELECT value FROM key_check") == [(cipher.check,)]

    def fact(self, name: str) -> bytes | None:
        rows = self.query("SELECT sealed FROM facts WHERE name = ?", (name,))
        return self.cipher.recover(rows[0][0], b"", name) if rows else None

    def set_fact(self, name: str, value: bytes) -> None:
        self.query(
            "INSERT INTO facts VALUES (?, ?) ON CONFLICT DO UPDATE SET sealed = excluded.sealed",
            (name, self.cipher.seal(value, b"", name)),
        )

    def keep_newest(self, count: int, table: str, where: str, values: Sequence[object]) -> None:
        self.query(
            f"""DELETE FROM {table} WHERE id IN
            (SELECT id FROM {table} WHERE {where} ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (*values, count),
        )

    def flush_deletions(self) -> None:
        """Empty the write-ahead log, which still holds the pages that were overwritten."""
        deadline = time.monotonic() + BUSY_SECONDS
        # Each attempt gives up at once. Waiting inside one would keep every payment waiting too.
        while self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StoreError(
                    f"it is done, but another program's long read keeps the old data in "
                    f"{self.path}-wal; the next erase, or closing the store, removes it"
                )
            self.pause()


def turns(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """Cut long work into turns, each for one transaction. Payments are recorded between them."""

    def turn(rest: Iterator[T]) -> Iterator[T]:
        end = time.monotonic() + TURN_SECONDS
        for item in rest:
            yield item
            if time.monotonic() > end:
                return

    pending = iter(items)
    for number, first in enumerate(pending):
        time.sleep(REST_SECONDS if number else 0)
        yield turn(chain([first], pending))
