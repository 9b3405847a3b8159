"""The drills' writers and captures. No payment, group or retention rule ever reads these tables.

Call the methods that write inside a transaction.
"""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from broker.protocol.reports import LEAST_PEOPLE
from edge_agent.errors import CaptureError, DamagedError
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store import codec
from edge_agent.store.captures import KEPT, Role
from edge_agent.store.cipher import Cipher
from edge_agent.store.database import Database

LEAST = {Role.REFERENCE: 5, Role.GENUINE: 3, Role.FORGED: 3}
"""A writer counts from this many references, later signatures and imitations."""
_PURPOSE = "drill writer"


class DrillWriter(Struct, frozen=True):
    number: int
    """Negative, so that it is no enrolment's."""
    code: str
    modality: Modality
    held_out: bool
    """They measure the model, and never train it."""


class DrillCapture(Struct, frozen=True):
    number: int
    role: Role
    """A reference, a later genuine signature, or a forgery."""
    hand: int
    """The number of the writer who held the pen."""
    made_at: float


@dataclass(frozen=True)
class Drilled:
    """One writer's signatures."""

    number: int
    references: list[Signature]
    later: list[Signature]
    forged: list[Signature]


class Drills:
    def __init__(self, database: Database):
        self._db = database

    def writers(self, modality: Modality | None = None) -> list[DrillWriter]:
        """By code. A damaged one is passed over."""
        found = []
        for number, sealed in self._db.query("SELECT id, sealed FROM drill_writers"):
            with suppress(DamagedError):
                data = self._db.cipher.recover(sealed, b"%d" % number, _PURPOSE)
                found.append(msgspec.msgpack.decode(data, type=DrillWriter))
        return sorted((w for w in found if modality in (None, w.modality)), key=lambda w: w.code)

    def captures(self, writer: DrillWriter) -> list[DrillCapture]:
        """Oldest first."""
        sql = "SELECT id, role, hand, made_at FROM drill_captures WHERE writer = ? ORDER BY id"
        rows = self._db.query(sql, (writer.number,))
        return [DrillCapture(number, Role(role), *rest) for number, role, *rest in rows]

    def counted(self, modality: Modality, held_out: bool) -> list[DrillWriter]:
        """Those who have come far enough to measure, or to train on. None unless they are
        enough that nobody stands alone."""
        able = [
            writer
            for writer in self.writers(modality)
            if writer.held_out == held_out
            and Counter(capture.role for capture in self.captures(writer)) >= Counter(LEAST)
        ]
        return able if len(able) >= LEAST_PEOPLE else []

    def signatures(self, writer: DrillWriter) -> Iterator[tuple[DrillCapture, Signature]]:
        """A damaged one is passed over."""
        for capture in self.captures(writer):
            with suppress(CaptureError, DamagedError):
                yield capture, codec.load_capture(self._open(writer, capture))

    def load(self, writer: DrillWriter) -> Drilled:
        held = list(self.signatures(writer))
        return Drilled(writer.number, *([s for c, s in held if c.role is role] for role in LEAST))

    def add_writer(self, code: str, modality: Modality, held_out: bool) -> DrillWriter:
        self.put_writer(writer := DrillWriter(-1 - secrets.randbits(62), code, modality, held_out))
        return writer

    def put_writer(self, writer: DrillWriter) -> None:
        values = writer.number, writer.modality, _sealed(writer, self._db.cipher)
        self._db.query("INSERT OR REPLACE INTO drill_writers VALUES (?, ?, ?)", values)

    def add(
        self, writer: DrillWriter, role: Role, hand: int, made_at: float, signature: Signature
    ) -> int:
        """Returns the capture's number. Only the newest of each role are kept."""
        sealed = self._db.cipher.seal(codec.dump_capture(signature), b"%d" % writer.number, role)
        ((number,),) = self._db.query(
            "INSERT INTO drill_captures VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id",
            (writer.number, hand, role, made_at, sealed),
        )
        where = "writer = ? AND role = ?"
        self._db.keep_newest(KEPT[role], "drill_captures", where, (writer.number, role))
        return int(number)

    def remove_capture(self, number: int) -> None:
        self._db.query("DELETE FROM drill_captures WHERE id = ?", (number,))

    def remove(self, code: str | None) -> None:
        """With all that they wrote and all imitations of them. Damaged writers go too, since
        any of those may be the one."""
        staying = {writer.number for writer in self.writers() if writer.code != code}
        for (number,) in self._db.query("SELECT id FROM drill_writers"):
            if number not in staying:
                self._db.query("DELETE FROM drill_writers WHERE id = ?", (number,))

    def encrypt_anew(self, cipher: Cipher) -> None:
        self.remove(None)
        for writer in self.writers():
            values = _sealed(writer, cipher), writer.number
            self._db.query("UPDATE drill_writers SET sealed = ? WHERE id = ?", values)
            for capture in self.captures(writer):
                try:
                    data = self._open(writer, capture)
                except DamagedError:
                    self.remove_capture(capture.number)
                    continue
                values = cipher.seal(data, b"%d" % writer.number, capture.role), capture.number
                self._db.query("UPDATE drill_captures SET sealed = ? WHERE id = ?", values)

    def _open(self, writer: DrillWriter, capture: DrillCapture) -> bytes:
        rows = self._db.query("SELECT sealed FROM drill_captures WHERE id = ?", (capture.number,))
        return self._db.cipher.open(
            rows[0][0] if rows else b"", b"%d" % writer.number, capture.role
        )


def _sealed(writer: DrillWriter, cipher: Cipher) -> bytes:
    return cipher.seal(msgspec.msgpack.encode(writer), b"%d" % writer.number, _PURPOSE)
