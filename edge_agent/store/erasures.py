"""Who was erased or withdrew from training, so that no restore or transfer undoes it.

It holds salted hashes in a file of its own, which outlives a lost store or key.
"""

import hmac
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from edge_agent.errors import StoreError

What = Literal["everything", "training"]
Row = tuple[bytes, bytes, str, float]

_SCHEMA = """PRAGMA synchronous=EXTRA;
CREATE TABLE IF NOT EXISTS salts (salt BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS erasures (salt BLOB, name BLOB, what TEXT, at REAL,
    PRIMARY KEY (name, what, at))"""


class Erasures:
    def __init__(self, home: Path):
        self._path = home / "erasures.sqlite"

    def note(self, what: What, customers: Iterable[tuple[str, float]]) -> None:
        """What each customer gave, up to that time, is gone for good."""
        with self._open() as db:
            (salt,) = db.execute("SELECT salt FROM salts").fetchone() or (os.urandom(16),)
        self.merge((salt, _name(salt, customer), what, at) for customer, at in customers)

    def latest(self, customer: str, what: What) -> float:
        """0 if never."""
        if not self._path.exists():
            return 0.0
        sql = "SELECT max(at) FROM erasures WHERE name = ? AND what = ?"
        with self._open() as db:
            names = [_name(salt, customer) for (salt,) in db.execute("SELECT salt FROM salts")]
            return max(
                (db.execute(sql, (n, what)).fetchone()[0] or 0.0 for n in names), default=0.0
            )

    def rows(self) -> list[Row]:
        with self._open() as db:
            return db.execute("SELECT * FROM erasures").fetchall()

    def merge(self, rows: Iterable[Row]) -> None:
        with self._open() as db:
            for row in rows:
                db.execute("INSERT OR IGNORE INTO salts VALUES (?)", row[:1])
                db.execute("INSERT OR IGNORE INTO erasures VALUES (?, ?, ?, ?)", row)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._path.exists():
                self._path.touch(0o600)
            with closing(sqlite3.connect(self._path, 30)) as db, db:
                db.executescript(_SCHEMA)
                yield db
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{self._path} cannot be used: {error}") from error


def _name(salt: bytes, customer: str) -> bytes:
    return hmac.digest(salt, customer.encode(), "sha256")
