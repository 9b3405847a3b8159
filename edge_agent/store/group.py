"""The group that this till shares its customers with, and what it has yet to tell it."""

import hmac
import secrets
import time
from typing import NamedTuple

import msgspec
from msgspec import Struct

from edge_agent.guards.clock import DAY
from edge_agent.store.database import Database
from edge_agent.store.ids import normalised
from edge_agent.store.migrations import GROUP, PROGRESS

FRESH_SECONDS = 600

_IN_GROUP = f"EXISTS (SELECT 1 FROM facts WHERE name = '{GROUP}')"


class Group(Struct, frozen=True):
    id: str
    name: str
    naming: bytes
    sealing: dict[str, bytes]
    """Every key that the group has had, oldest first."""

    def alias(self, customer: str) -> bytes:
        """What stands for the customer in the group's records."""
        return hmac.digest(self.naming, normalised(customer).encode(), "sha256")[:16]


class Progress(Struct, frozen=True):
    """How far this till has come with the hub."""

    authority: str = ""
    """The root certificate of the hub's fleet."""
    admission: int = 0
    marks: tuple[tuple[str, int], ...] = ()
    cursor: tuple[int, int] = (0, 0)
    behind: int | None = None
    """The records that the hub still had for it. None before its first answer."""
    heard_at: float = 0.0
    hub_time: float = 0.0
    """The same moment as `heard_at`, by the hub's clock."""
    allowance: int = 0
    """The erasures and replacements that the hub would still take today."""

    @property
    def is_current(self) -> bool:
        """Whether the till knows of the group's latest visits, and agrees on the date."""
        fresh = abs(time.time() - self.heard_at) < FRESH_SECONDS
        return self.behind == 0 and fresh and abs(self.heard_at - self.hub_time) < DAY


class News(NamedTuple):
    """A visit, a hold or an erasure that the agent has yet to make into a record."""

    number: int
    change: str
    owner: bytes | None
    trace: int | None
    alias: bytes | None
    subject: str | None
    why: str | None


class Sharing:
    """The `tell` methods do nothing in a till that has no group. Call them inside a transaction."""

    def __init__(self, database: Database):
        self._db = database

    @property
    def group(self) -> Group | None:
        data = self._db.fact(GROUP)
        return msgspec.msgpack.decode(data, type=Group) if data else None

    def set_group(self, group: Group | None) -> None:
        if group:
            self._db.set_fact(GROUP, msgspec.msgpack.encode(group))
        else:
            self._db.query("DELETE FROM facts WHERE name = ?; DELETE FROM news", (GROUP,))

    @property
    def progress(self) -> Progress:
        data = self._db.fact(PROGRESS)
        return msgspec.msgpack.decode(data, type=Progress) if data else Progress()

    def set_progress(self, progress: Progress) -> None:
        self._db.set_fact(PROGRESS, msgspec.msgpack.encode(progress))

    def tell_visit(self, owner: bytes, trace: int | None) -> None:
        sql = f"INSERT INTO news (change, owner, trace) SELECT 'visit', ?, ? WHERE {_IN_GROUP}"
        self._db.query(sql, (owner, trace))

    def tell_hold(self, owner: bytes) -> None:
        sql = f"INSERT INTO news (change, owner) SELECT 'hold', ? WHERE {_IN_GROUP}"
        self._db.query(sql, (owner,))

    def tell_erasure(self, alias: bytes, why: str) -> str:
        """Returns the erasure's code. The records that it beats go at once, agent or no agent."""
        self._db.query(
            """INSERT INTO news (change, alias, subject, why) VALUES ('erasure', ?, ?, ?);
            DELETE FROM shared WHERE alias = ? AND change != 'erasure'""",
            (alias, code := secrets.token_hex(8), why, alias),
        )
        return code

    def next_news(self, erasure: bool) -> News | None:
        sql = "SELECT * FROM news WHERE (change = 'erasure') = ? ORDER BY id LIMIT 1"
        return next((News(*row) for row in self._db.query(sql, (erasure,))), None)

    def told(self, news: News) -> None:
        self._db.query("DELETE FROM news WHERE id = ?", (news.number,))

    def count_untold(self, most: int = -1) -> int:
        sql = """SELECT count(*) FROM (SELECT 1 FROM news
            UNION ALL SELECT 1 FROM enrolments WHERE unshared IS NOT NULL LIMIT ?)"""
        return int(self._db.query(sql, (most,))[0][0])

    def erasures_of(self, customer: str) -> set[str]:
        """The codes of those that the group has made, as far as this till knows."""
        if not (group := self.group):
            return set()
        rows = self._db.query(
            """SELECT subject FROM shared WHERE alias = ?1 AND change = 'erasure'
            UNION SELECT subject FROM news WHERE alias = ?1""",
            (group.alias(customer),),
        )
        return {code for (code,) in rows}

    # Which customer an alias stands for. It outlasts damage to their record.

    def set_alias(self, owner: bytes, alias: bytes | None) -> None:
        self._db.query("UPDATE customers SET alias = ? WHERE owner = ?", (alias, owner))

    def forget_aliases(self) -> None:
        self._db.query("UPDATE customers SET alias = NULL")

    def alias_of(self, owner: bytes) -> bytes | None:
        rows = self._db.query("SELECT alias FROM customers WHERE owner = ?", (owner,))
        return rows[0][0] if rows else None

    def owners_of(self, alias: bytes) -> list[bytes]:
        """Several only where version 1 stored two spellings of one id."""
        sql = "SELECT owner FROM customers WHERE alias = ?"
        return [owner for (owner,) in self._db.query(sql, (alias,))]
