"""The traces by which a replay is known. Each role has its own bound, so junk cannot flush them."""

from enum import StrEnum

from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.store.customers import KEPT, Enrolment, Role
from edge_agent.store.database import Database


class Seen(StrEnum):
    REFERENCE = "reference trace"
    LEARNED = "learned trace"
    ACCEPTED = "accepted trace"
    REVIEWED = "reviewed trace"
    REJECTED = "rejected trace"


_KEPT = dict(zip(Seen, (MAX_REFERENCES, KEPT[Role.LEARNED], 32, 8, 4), strict=True))


class Traces:
    def __init__(self, database: Database):
        self._db = database

    def of(self, enrolment: Enrolment) -> list[tuple[Seen, bytes]]:
        return [(role, trace) for _, role, trace in self._after(enrolment, 0)]

    def since(self, enrolment: Enrolment, last: int = 0) -> tuple[list[bytes], int]:
        """Those that came after the one numbered `last`, and the newest one's number."""
        rows = self._after(enrolment, last)
        return [trace for _, _, trace in rows], rows[-1][0] if rows else last

    def _after(self, enrolment: Enrolment, last: int) -> list[tuple[int, Seen, bytes]]:
        rows = self._db.query(
            "SELECT id, role, sealed FROM traces WHERE enrolment = ? AND id > ? ORDER BY id",
            (enrolment.number, last),
        )
        cipher = self._db.cipher
        return [(n, role, cipher.open(data, enrolment.owner, role)) for n, role, data in rows]

    def add(self, enrolment: Enrolment, role: Seen, trace: bytes) -> None:
        self._db.query(
            "INSERT INTO traces (enrolment, role, sealed) VALUES (?, ?, ?)",
            (enrolment.number, role, self._db.cipher.seal(trace, enrolment.owner, role)),
        )
        self._db.keep_newest("traces", enrolment.number, role, _KEPT[role])
