"""This till's copy of the group's live records. Its customers follow from them, and they refill a
hub that has lost its own. Call the writers inside a transaction."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from broker.protocol.messages import decode, encode
from broker.protocol.sharing import MAX_RECORDS, Entry
from broker.protocol.sharing_records import KEPT_NOTES, Change, Content, Header, content_of
from broker.support.errors import ProtocolError
from edge_agent.store.database import Database


class Effect(IntEnum):
    WAITING = 0
    """A visit or a hold that came before its customer."""
    APPLIED = 1
    LIFTED = 2


class Owed(IntEnum):
    """Why the hub lacks a record. They are sent in this order."""

    ERASURE = 0
    NEW = 1
    OLD = 2
    """Brought along, or lost by the hub. Another till may hand in the same, so it waits until
    this one has caught up."""
    HELD = 3
    REFUSED = 4


class Row(NamedTuple):
    number: int
    digest: bytes
    header: Header
    author: str
    effect: Effect
    owed: Owed | None
    stamped: bool


class Unsent(NamedTuple):
    number: int
    digest: bytes
    stamp: bytes | None
    data: bytes
    """With a stamp, the record as the hub took it. Without, this till's own unsigned content."""


_COLUMNS = "id, digest, header, author, effect, owed, stamp IS NOT NULL"
_AGAIN = f"iif(change = 'erasure', {Owed.ERASURE}, {Owed.OLD})"


class Log:
    def __init__(self, database: Database):
        self._db = database

    def of(self, alias: bytes, *changes: Change) -> list[Row]:
        """Oldest first."""
        found = self._rows("alias = ? ORDER BY id", alias)
        return [row for row in found if row.header.change in changes] if changes else found

    def content(self, row: Row) -> Content:
        ((data,),) = self._db.query("SELECT data FROM shared WHERE id = ?", (row.number,))
        return content_of(data) if row.stamped else decode(data, Content)

    def add(
        self, header: Header, digest: bytes, author: str, entry: Entry, owed: Owed | None = None
    ) -> Row | None:
        """None if a record beats it. Those that it beats are deleted."""
        rows = self.of(header.name)
        if any(row.header.beats(header) for row in rows):
            return None
        self.remove(row for row in rows if header.beats(row.header))
        if header.change in (Change.VISIT, Change.HOLD):
            self.remove(
                [row for row in rows if row.header.change is header.change][: 1 - KEPT_NOTES]
            )
        effect = Effect.WAITING if owed is None else Effect.APPLIED
        ((number,),) = self._db.query(
            "INSERT INTO shared VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            (
                *(header.name, header.change, header.subject, digest, encode(header), author),
                *(effect, owed, entry.sequence or None, entry.stamp or None, entry.record),
            ),
        )
        return Row(number, digest, header, author, effect, owed, bool(entry.stamp))

    def remove(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._db.query("DELETE FROM shared WHERE id = ?", (row.number,))

    def set_effect(self, row: Row, effect: Effect) -> None:
        self._db.query("UPDATE shared SET effect = ? WHERE id = ?", (effect, row.number))

    def lift(self, alias: bytes, subjects: Iterable[str]) -> bool:
        """End these holds. Returns whether any stood."""
        named = set(subjects)
        lifted = [row for row in self.holds(alias) if row.header.subject in named] if named else []
        for row in lifted:
            self.set_effect(row, Effect.LIFTED)
        return bool(lifted)

    def holds(self, alias: bytes) -> list[Row]:
        """Those that stand."""
        return [row for row in self.of(alias, Change.HOLD) if row.effect is not Effect.LIFTED]

    def thin_out(self, alias: bytes) -> None:
        """The store has the traces. Only the last visit is kept whole, for the sake of its date."""
        self._db.query(
            f"""UPDATE shared SET data = NULL WHERE id IN (SELECT id FROM shared
                WHERE alias = ? AND change = 'visit' ORDER BY id DESC LIMIT -1 OFFSET 1)
            AND effect = {Effect.APPLIED} AND owed IS NULL AND data IS NOT NULL""",
            (alias,),
        )

    # What the hub has

    def confirm(self, row: Row, entry: Entry) -> None:
        """The hub has sent back a record that is here already."""
        self._db.query(
            """UPDATE shared SET owed = NULL, sequence = ?, stamp = ?,
            data = iif(data IS NULL, NULL, ?) WHERE id = ?""",
            (entry.sequence, entry.stamp, entry.record, row.number),
        )

    def settle(self, sent: Unsent, owed: Owed | None, sequence: int | None = None) -> None:
        self._db.query(
            "UPDATE shared SET owed = ?, sequence = ? WHERE id = ? AND digest = ?",
            (owed, sequence, sent.number, sent.digest),
        )

    def unsent(self, up_to: Owed) -> Iterator[Unsent]:
        sql = "SELECT id FROM shared WHERE owed <= ? ORDER BY owed, id LIMIT ?"
        for (number,) in self._db.query(sql, (up_to, MAX_RECORDS)):
            whole = "SELECT id, digest, stamp, data FROM shared WHERE id = ?"
            yield from (Unsent(*row) for row in self._db.query(whole, (number,)))

    def owes(self, up_to: Owed) -> bool:
        return bool(self._db.query("SELECT 1 FROM shared WHERE owed <= ? LIMIT 1", (up_to,)))

    def count(self, *owed: Owed) -> int:
        sql = "SELECT count(*) FROM shared WHERE owed = ?"
        return sum(self._db.query(sql, (why,))[0][0] for why in owed)

    def retry(self, owed: Owed) -> None:
        self._db.query(f"UPDATE shared SET owed = {_AGAIN} WHERE owed = ?", (owed,))

    def numbers_after(self, sequence: int) -> list[int]:
        sql = "SELECT id FROM shared WHERE sequence > ? AND data IS NOT NULL"
        return [number for (number,) in self._db.query(sql, (sequence,))]

    def owe_again(self, number: int) -> None:
        sql = f"UPDATE shared SET owed = {_AGAIN}, sequence = NULL WHERE id = ?"
        self._db.query(sql, (number,))

    def own_unsent(self) -> list[Row]:
        return self._rows("owed IS NOT NULL AND stamp IS NULL")

    def rewrite(self, row: Row, header: Header, digest: bytes, data: bytes) -> None:
        self._db.query(
            "UPDATE shared SET header = ?, digest = ?, data = ? WHERE id = ?",
            (encode(header), digest, data, row.number),
        )

    def any_alias(self) -> bytes | None:
        return next(
            (alias for (alias,) in self._db.query("SELECT alias FROM shared LIMIT 1")), None
        )

    def _rows(self, where: str, *values: object) -> list[Row]:
        rows, sql = [], f"SELECT {_COLUMNS} FROM shared WHERE {where}"
        for number, digest, data, author, effect, owed, stamped in self._db.query(sql, values):
            try:
                header = decode(data, Header)
            except ProtocolError:  # damage, which must not hold up the group's other changes
                self._db.query("DELETE FROM shared WHERE id = ?", (number,))
                continue
            rows.append(Row(number, digest, header, author, Effect(effect), owed, bool(stamped)))
        return rows
