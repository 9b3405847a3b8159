"""Enrolments of one id that tills made while apart. Until they are settled, nothing is accepted."""

from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum

import msgspec
from msgspec import Struct

from edge_agent.errors import CaptureError
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store import codec
from edge_agent.store.database import Database
from edge_agent.store.enrolment import Record

PURPOSE = "rival"


class Dispute(IntEnum):
    NONE = 0
    UNJUDGED = 1
    """The agent has yet to compare the references."""
    CONFLICT = 2


class Version(Struct, frozen=True):
    """An enrolment as the group knows it."""

    subject: str
    till: str
    """Where it was made."""
    record: Record
    captures: list[bytes]
    beside: list[str]
    """The subjects of the other modality's enrolments that its till kept with it."""

    @property
    def modality(self) -> Modality:
        return self.record.kind.modality

    @property
    def references(self) -> list[Signature]:
        """None at all, if its till sent nonsense."""
        with suppress(CaptureError):
            found = [codec.load_capture(data) for data in self.captures]
            if all(self.record.kind in signature.kind.ladder for signature in found):
                return found
        return []

    def goes_with(self, other: "Version") -> bool:
        known = self.subject in other.beside or other.subject in self.beside
        return known and self.modality is not other.modality


class Rivals:
    def __init__(self, database: Database):
        self._db = database

    def of(self, owner: bytes) -> list[Version]:
        rows = self._db.query("SELECT sealed FROM rivals WHERE owner = ? ORDER BY id", (owner,))
        opened = (self._db.cipher.open(sealed, owner, PURPOSE) for (sealed,) in rows)
        return [msgspec.msgpack.decode(data, type=Version) for data in opened]

    def put(self, owner: bytes, versions: Sequence[Version]) -> None:
        """None ends the dispute."""
        self._db.query("DELETE FROM rivals WHERE owner = ?", (owner,))
        for version in versions:
            sealed = self._db.cipher.seal(msgspec.msgpack.encode(version), owner, PURPOSE)
            self._db.query("INSERT INTO rivals (owner, sealed) VALUES (?, ?)", (owner, sealed))
        self.mark(owner, Dispute.UNJUDGED if versions else Dispute.NONE)

    def mark(self, owner: bytes, dispute: Dispute) -> None:
        self._db.query("UPDATE customers SET dispute = ? WHERE owner = ?", (dispute, owner))

    def owners(self, dispute: Dispute) -> list[bytes]:
        sql = "SELECT owner FROM customers WHERE dispute AND dispute = ? ORDER BY id"
        return [owner for (owner,) in self._db.query(sql, (dispute,))]
