"""Who was erased or withdrew from training, so that no restore or transfer undoes it.

It holds salted hashes in a file of its own, which outlives a lost store or key. Each backup carries
the erasures that it knows of, and one that it does not know of beats it. No clock decides that.
"""

import hmac
import os
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from broker.support.sqlite import Sqlite
from edge_agent.errors import StoreError
from edge_agent.store.ids import normalised

FILE = "erasures.sqlite"

What = Literal["everything", "training", "drills"]
"""The last is about a drill writer's code, which has nothing to do with a customer of that id."""

_MIGRATIONS = (
    """CREATE TABLE IF NOT EXISTS salts (salt BLOB PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS erasures (salt BLOB, name BLOB, what TEXT, at REAL,
        PRIMARY KEY (name, what, at))""",
    """ALTER TABLE erasures RENAME COLUMN at TO number;
    ALTER TABLE erasures ADD COLUMN due REAL DEFAULT 0""",
)


class Erasure(NamedTuple):
    salt: bytes
    name: bytes
    what: str
    number: float
    """Rises for each name. It is the time as far as that allows; version 1 kept fractions."""
    due: float = 0.0
    """When the retention period ended, if that was the reason."""

    @property
    def stands(self) -> bool:
        """One that is not due yet was made by a clock that ran ahead, and a restore may undo it."""
        return self.due <= time.time() or not self.due


class Erasures:
    def __init__(self, home: Path):
        self._path = home / FILE

    @cached_property
    def _db(self) -> Sqlite:
        """Opened late, since a payment never needs it."""
        db = Sqlite(self._path, StoreError)
        db.migrate(_MIGRATIONS)
        return db

    def close(self) -> None:
        if "_db" in vars(self):
            self._db.close()

    def note(self, what: What, customers: Iterable[tuple[str, float]]) -> None:
        """Each customer comes with the time at which the erasure fell due, or 0 on request."""
        with self._db.transaction():
            (salt,) = next(iter(self._db.query("SELECT salt FROM salts")), (os.urandom(16),))
            for customer, due in customers:
                last = max((erasure.number for erasure in self.of(customer)), default=0)
                number = int(max(last, time.time())) + 1
                self._add(Erasure(salt, _name(salt, normalised(customer)), what, number, due))

    def of(self, customer: str) -> list[Erasure]:
        """Version 1 noted an id as it was spelt, so that spelling is looked up too."""
        return [
            Erasure(*row)
            for (salt,) in self._db.query("SELECT salt FROM salts")
            for spelling in {customer, normalised(customer)}
            for row in self._db.query(
                "SELECT * FROM erasures WHERE name = ?", (_name(salt, spelling),)
            )
        ]

    def all(self) -> list[Erasure]:
        return [Erasure(*row) for row in self._db.query("SELECT * FROM erasures")]

    def merge(self, erasures: Iterable[Erasure]) -> None:
        with self._db.transaction():
            for erasure in erasures:
                self._add(erasure)

    def _add(self, erasure: Erasure) -> None:
        self._db.query("INSERT OR IGNORE INTO salts VALUES (?)", (erasure.salt,))
        self._db.query("INSERT OR IGNORE INTO erasures VALUES (?, ?, ?, ?, ?)", erasure)


def _name(salt: bytes, customer: str) -> bytes:
    return hmac.digest(salt, customer.encode(), "sha256")
