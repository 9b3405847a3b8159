"""Staff, their wrong PINs and their sign-ins, in a file of their own that no payment opens."""

from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from broker.support.sqlite import Sqlite
from edge_agent.errors import StoreError

FILE = "staff.sqlite"

_MEMBER = "name TEXT NOT NULL REFERENCES members ON DELETE CASCADE"
_MIGRATIONS = (
    f"""CREATE TABLE members (name TEXT PRIMARY KEY, role TEXT NOT NULL, salt BLOB, hash BLOB);
    CREATE TABLE misses ({_MEMBER}, device BLOB, count INTEGER, time REAL,
        PRIMARY KEY (name, device));
    CREATE TABLE sign_ins (token BLOB PRIMARY KEY, {_MEMBER}, device BLOB, time REAL,
        uptime REAL)""",
)


class Member(NamedTuple):
    name: str
    role: str
    salt: bytes
    hash: bytes


class Misses(NamedTuple):
    """Wrong PINs in a row for one name at one device, and the time of the last."""

    number: int = 0
    time: float = 0.0


class SignIn(NamedTuple):
    name: str
    role: str
    device: bytes
    """The hash of the device's token."""
    time: float
    uptime: float
    """By the clock that nobody can set."""


class StaffFile:
    def __init__(self, home: Path):
        self._path = home / FILE

    @cached_property
    def _db(self) -> Sqlite:
        db = Sqlite(self._path, StoreError)
        db.use_write_ahead_log()
        db.migrate(_MIGRATIONS)
        return db

    def close(self) -> None:
        if "_db" in vars(self):
            self._db.close()

    def transaction(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def members(self) -> dict[str, Member]:
        rows = self._db.query("SELECT * FROM members ORDER BY name")
        return {row[0]: Member(*row) for row in rows}

    def add(self, member: Member) -> None:
        self._db.query("INSERT INTO members VALUES (?, ?, ?, ?)", member)

    def remove(self, name: str) -> bool:
        """With their misses and their sign-ins."""
        return bool(self._db.query("DELETE FROM members WHERE name = ? RETURNING 1", (name,)))

    def misses(self, name: str, device: bytes) -> Misses:
        sql = "SELECT count, time FROM misses WHERE name = ? AND device = ?"
        return Misses(*next(iter(self._db.query(sql, (name, device))), ()))

    def set_misses(self, name: str, device: bytes, misses: Misses) -> None:
        self._db.query("INSERT OR REPLACE INTO misses VALUES (?, ?, ?, ?)", (name, device, *misses))

    def sign_in(self, token: bytes) -> SignIn | None:
        sql = """SELECT name, role, device, time, uptime
            FROM sign_ins JOIN members USING (name) WHERE token = ?"""
        return next((SignIn(*row) for row in self._db.query(sql, (token,))), None)

    def add_sign_in(self, token: bytes, new: SignIn) -> None:
        values = token, new.name, new.device, new.time, new.uptime
        self._db.query("INSERT INTO sign_ins VALUES (?, ?, ?, ?, ?)", values)

    def remove_sign_in(self, token: bytes) -> None:
        self._db.query("DELETE FROM sign_ins WHERE token = ?", (token,))

    def remove_sign_ins_before(self, when: float) -> None:
        self._db.query("DELETE FROM sign_ins WHERE time < ?", (when,))
