"""The signatures that an enrolment keeps."""

from collections.abc import Sequence
from enum import StrEnum

from edge_agent.errors import CaptureError, DamagedError
from edge_agent.guards.references import ADVISED_REFERENCES, MAX_REFERENCES
from edge_agent.signatures.signature import Signature
from edge_agent.store import codec
from edge_agent.store.database import Database
from edge_agent.store.enrolment import Enrolment


class Role(StrEnum):
    REFERENCE = "reference"
    LEARNED = "learned"
    """Confidently accepted, and now a reference too."""
    VISIT = "visit"
    """A confirmed pen capture, kept as a reference beside a signature card's pictures."""
    UNCLEANED = "uncleaned"
    """A reference as it was stored with its print. Cleaning can err, so it destroys nothing."""
    GENUINE = "genuine"
    FORGED = "forged"
    PENDING = "pending"
    """A query that waits for staff to review it."""


KEPT = {
    Role.REFERENCE: MAX_REFERENCES,
    Role.LEARNED: 4,
    Role.VISIT: ADVISED_REFERENCES,
    Role.UNCLEANED: MAX_REFERENCES,
    Role.GENUINE: 20,
    Role.FORGED: 20,
    Role.PENDING: 100,
}
_IN_ROLE = "enrolment = ? AND role = ?"


class Captures:
    def __init__(self, database: Database):
        self._db = database

    def of(self, enrolment: Enrolment, role: Role, verdict: int | None = None) -> list[Signature]:
        """Oldest first: all in that role, or only the query of a verdict."""
        rows = self._db.query(
            f"""SELECT sealed, role FROM captures
            WHERE {_IN_ROLE} AND (? IS NULL OR verdict = ?) ORDER BY id""",
            (enrolment.number, role, verdict, verdict),
        )
        return [self._open(enrolment, *row) for row in rows]

    def references(self, enrolment: Enrolment) -> list[Signature]:
        """The originals, and then those that were learned."""
        record = enrolment.record
        found = self.of(enrolment, Role.REFERENCE) + self.of(enrolment, Role.LEARNED)
        counted = record.references and len(found) == record.references + record.learned
        if not counted or any(record.kind not in signature.kind.ladder for signature in found):
            raise DamagedError(
                f"the references of customer {record.customer!r} are damaged; restore a backup, "
                "or replace the enrolment",
                enrolment.owner,
            )
        return found

    def count_sound(self, enrolment: Enrolment) -> int:
        """Of the original references. Damage to any of them makes it 0."""
        try:
            return len(self.of(enrolment, Role.REFERENCE))
        except DamagedError:
            return 0

    def add(
        self, enrolment: Enrolment, role: Role, signature: Signature, verdict: int | None = None
    ) -> None:
        self._insert(enrolment, role, codec.pack_capture(signature), verdict)
        self._db.keep_newest(KEPT[role], "captures", _IN_ROLE, (enrolment.number, role))

    def add_references(self, enrolment: Enrolment, encoded: Sequence[bytes]) -> None:
        """All those of a new enrolment."""
        for data in encoded:
            self._insert(enrolment, Role.REFERENCE, data, None)

    def _insert(self, enrolment: Enrolment, role: Role, data: bytes, verdict: int | None) -> None:
        sealed = self._db.cipher.seal(data, enrolment.owner, role)
        self._db.query(
            "INSERT INTO captures (enrolment, role, verdict, sealed) VALUES (?, ?, ?, ?)",
            (enrolment.number, role, verdict, sealed),
        )

    def clear(self, enrolment: Enrolment, role: Role) -> None:
        self._db.query(f"DELETE FROM captures WHERE {_IN_ROLE}", (enrolment.number, role))

    def take_query(self, enrolment: Enrolment, verdict: int) -> Signature | None:
        """Remove a verdict's query, in whichever role it was kept."""
        rows = self._db.query(
            "DELETE FROM captures WHERE enrolment = ? AND verdict = ? RETURNING sealed, role",
            (enrolment.number, verdict),
        )
        return self._open(enrolment, *rows[0]) if rows else None

    def _open(self, enrolment: Enrolment, sealed: bytes, role: str) -> Signature:
        try:
            return codec.load_capture(self._db.cipher.open(sealed, enrolment.owner, role))
        except CaptureError as error:  # only another till can have sent such a one
            raise DamagedError(f"{error}; replace the enrolment", enrolment.owner) from None
