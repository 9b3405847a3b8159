"""The groups' records, and how far each till has come, in one SQLite file."""

import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from broker.protocol.messages import decode, encode
from broker.protocol.sharing import MAX_RECORDS, PAGE_BYTES, Cursor, Entry, Mark
from broker.protocol.sharing_records import KEPT_NOTES, Change, Header
from broker.support.errors import TillsignError
from broker.support.sqlite import Sqlite

FILE = "sharing.sqlite"
DAY = 24 * 3600

_SCHEMA = """
CREATE TABLE runs (grp TEXT, run TEXT, last INTEGER NOT NULL, PRIMARY KEY (grp, run));
CREATE TABLE records (grp TEXT NOT NULL, sequence INTEGER NOT NULL, erasure INTEGER NOT NULL,
    change TEXT NOT NULL, name BLOB NOT NULL, subject TEXT NOT NULL, id BLOB NOT NULL,
    author TEXT NOT NULL, at REAL NOT NULL, stamp BLOB NOT NULL, header BLOB NOT NULL,
    record BLOB NOT NULL);
CREATE UNIQUE INDEX records_in_order ON records (grp, erasure, sequence);
CREATE INDEX records_by_name ON records (grp, name, change, sequence);
CREATE TABLE usage (author TEXT PRIMARY KEY, bytes INTEGER NOT NULL);
CREATE TRIGGER count_in AFTER INSERT ON records BEGIN
    INSERT INTO usage VALUES (new.author, length(new.record))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER count_out AFTER DELETE ON records BEGIN
    UPDATE usage SET bytes = bytes - length(old.record) WHERE author = old.author;
END;
CREATE TABLE allowances (till TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE progress (till TEXT PRIMARY KEY, value BLOB NOT NULL);
"""


class Progress(Struct, frozen=True):
    """What a till last said."""

    key: str
    """The id of its public key, so that a replacement inherits nothing."""
    shares: bool = True
    """False if its tillsign is too old to."""
    admission: int = 0
    group: str | None = None
    cursor: Cursor = Cursor()
    waiting: int = 0
    heard_at: float = msgspec.field(default_factory=time.time)


class Allowance(Struct):
    """How many weighty changes a till has made in its present day."""

    key: str
    since: float = 0.0
    used: int = 0
    granted: int = 0
    """Further ones, from the operator."""
    holding: bool = False
    unfit_bytes: int = 0
    """The size of a record for which it had no room."""

    @property
    def used_today(self) -> int:
        return self.used if 0 <= time.time() - self.since < DAY else 0


@dataclass(frozen=True)
class Stored:
    row: int
    id: bytes
    header: Header


@dataclass(frozen=True)
class Erasure:
    subject: str
    sequence: int
    author: str
    at: float


class RecordStore:
    """One thread's connection. The operator's commands open the file while the hub runs."""

    def __init__(self, folder: Path, create: bool = False):
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not (folder / FILE).exists():
            raise TillsignError(f"no hub of this version has run with the state folder {folder}")
        self._db = Sqlite(folder / FILE)
        self._db.use_write_ahead_log()
        self._db.migrate([_SCHEMA])
        self.transaction, self.snapshot = self._db.transaction, self._db.snapshot
        self._run = secrets.token_hex(8)

    def close(self) -> None:
        self._db.close()

    # A group's history

    def head(self, group: str) -> Mark:
        """The run is on disk before any till hears of it."""
        last = self.last_of(group, self._run)
        if last is None:
            last = self._query("SELECT max(last) FROM runs WHERE grp = ?", group)[0][0] or 0
            self._query("INSERT INTO runs VALUES (?, ?, ?)", group, self._run, last)
        return Mark(self._run, last)

    def last_of(self, group: str, run: str) -> int | None:
        rows = self._query("SELECT last FROM runs WHERE grp = ? AND run = ?", group, run)
        return rows[0][0] if rows else None

    # Records

    def named(self, group: str, name: bytes) -> list[Stored]:
        rows = self._query(
            "SELECT rowid, id, header FROM records WHERE grp = ? AND name = ?", group, name
        )
        return [Stored(row, id, decode(header, Header)) for row, id, header in rows]

    def add(self, group: str, id: bytes, header: Header, entry: Entry, author: str) -> None:
        sequence, change = self.head(group).sequence + 1, header.change
        self._query(
            "UPDATE runs SET last = ? WHERE grp = ? AND run = ?", sequence, group, self._run
        )
        self._query(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(group, sequence, change is Change.ERASURE, change.value, header.name),
            *(header.subject, id, author, time.time(), entry.stamp, encode(header), entry.record),
        )
        if change in (Change.VISIT, Change.HOLD):
            self._query(
                """DELETE FROM records WHERE rowid IN (SELECT rowid FROM records
                WHERE grp = ? AND name = ? AND change = ?
                ORDER BY sequence DESC LIMIT -1 OFFSET ?)""",
                *(group, header.name, change.value, KEPT_NOTES),
            )

    def delete(self, record: Stored) -> None:
        self._query("DELETE FROM records WHERE rowid = ?", record.row)

    def flush_deletions(self) -> bool:
        """Empty the write-ahead log of deleted records. False if a reader is in the way."""
        return not self._query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

    def page(self, group: str, cursor: Cursor) -> tuple[list[Entry], Cursor]:
        """What follows the cursor, erasures first, and the cursor after that."""
        head, entries, room = self.head(group).sequence, list[Entry](), PAGE_BYTES
        for erasure, after in ((True, cursor.erasures), (False, cursor.others)):
            while rows := self._query(
                """SELECT record, stamp, sequence FROM records
                WHERE grp = ? AND erasure = ? AND sequence > ? ORDER BY sequence LIMIT 1""",
                *(group, erasure, after),
            ):
                if room <= 0 or len(entries) == MAX_RECORDS:
                    return entries, Cursor(after, cursor.others) if erasure else Cursor(head, after)
                entries.append(entry := Entry(*rows[0]))
                after, room = entry.sequence, room - len(entry.record)
        return entries, Cursor(head, head)

    def behind(self, group: str, cursor: Cursor) -> int:
        return self.count(group, True, cursor.erasures) + self.count(group, False, cursor.others)

    def count(self, group: str, erasures: bool, after: int = 0) -> int:
        query = "SELECT count(*) FROM records WHERE grp = ? AND erasure = ? AND sequence > ?"
        return int(self._query(query, group, erasures, after)[0][0])

    def erasures(self, group: str, after: int = 0) -> list[Erasure]:
        rows = self._query(
            """SELECT subject, sequence, author, at FROM records
            WHERE grp = ? AND erasure = 1 AND sequence > ? ORDER BY sequence""",
            *(group, after),
        )
        return [Erasure(*row) for row in rows]

    # Tills

    def bytes_of(self, author: str) -> int:
        rows = self._query("SELECT bytes FROM usage WHERE author = ?", author)
        return rows[0][0] if rows else 0

    def allowance(self, till: str, key: str) -> Allowance:
        rows = self._query("SELECT value FROM allowances WHERE till = ?", till)
        held = decode(rows[0][0], Allowance) if rows else None
        return held if held and held.key == key else Allowance(key)

    def set_allowance(self, till: str, allowance: Allowance) -> None:
        self._query("INSERT OR REPLACE INTO allowances VALUES (?, ?)", till, encode(allowance))

    def progress(self) -> dict[str, Progress]:
        rows = self._query("SELECT till, value FROM progress")
        return {till: decode(value, Progress) for till, value in rows}

    def set_progress(self, till: str, progress: Progress) -> None:
        self._query("INSERT OR REPLACE INTO progress VALUES (?, ?)", till, encode(progress))

    def _query(self, sql: str, *values: object) -> list[Any]:
        return self._db.query(sql, values)
