"""The traces by which a replay is known. Each role has its own bound, so junk cannot flush them."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.store.captures import KEPT, Role
from edge_agent.store.database import CUSTOMER, Database
from edge_agent.store.enrolment import Enrolment


class Seen(StrEnum):
    REFERENCE = "reference trace"
    LEARNED = "learned trace"
    VISIT = "visit trace"
    FORMER = "former trace"
    """Of a reference that was replaced or dropped."""
    ACCEPTED = "accepted trace"
    REVIEWED = "reviewed trace"
    REJECTED = "rejected trace"


OF_REFERENCES = (Seen.REFERENCE, Seen.LEARNED)
"""These belong to an enrolment, and can be made again from it. The rest are the customer's."""

_KEPT = {
    Seen.REFERENCE: MAX_REFERENCES,
    Seen.LEARNED: KEPT[Role.LEARNED],
    Seen.VISIT: 2 * KEPT[Role.VISIT],
    Seen.FORMER: 32,
    Seen.ACCEPTED: 32,
    Seen.REVIEWED: 8,
    Seen.REJECTED: 4,
}


class Traced(NamedTuple):
    number: int
    enrolment: int | None
    role: Seen
    data: bytes


class Traces:
    def __init__(self, database: Database):
        self._db = database

    def of(self, owner: bytes, after: int = 0) -> list[Traced]:
        """Oldest first, of both modalities."""
        rows = self._db.query(
            f"""SELECT id, enrolment, role, sealed FROM traces
            WHERE customer = {CUSTOMER} AND id > ? ORDER BY id""",
            (owner, after),
        )
        opened = self._db.cipher.open
        return [Traced(n, e, role, opened(sealed, owner, role)) for n, e, role, sealed in rows]

    def next_untraced(self, after: int) -> tuple[int, bytes] | None:
        """The number and the owner of the next enrolment whose references have no traces."""
        sql = """SELECT id, owner FROM enrolments WHERE id > ? AND NOT EXISTS
            (SELECT 1 FROM traces WHERE enrolment = enrolments.id) ORDER BY id LIMIT 1"""
        return next(iter(self._db.query(sql, (after,))), None)

    def add(self, enrolment: Enrolment, role: Seen, data: bytes) -> int:
        """Returns its number."""
        of = enrolment.number if role in OF_REFERENCES else None
        return self._add(enrolment.owner, of, role, data)

    def put_references(self, enrolment: Enrolment, traces: Sequence[bytes]) -> None:
        """Those of the originals, and then of the references that were learned."""
        self._db.query("DELETE FROM traces WHERE enrolment = ?", (enrolment.number,))
        for at, data in enumerate(traces):
            original = at < enrolment.record.references
            self.add(enrolment, Seen.REFERENCE if original else Seen.LEARNED, data)

    def keep_as_former(self, owner: bytes, enrolments: Sequence[int]) -> None:
        """Before these enrolments go. A copy of an old reference is still a copy."""
        held = self.of(owner)
        known = {traced.data for traced in held if traced.role == Seen.FORMER}
        for traced in held:
            if traced.enrolment in enrolments and traced.data not in known:
                self._add(owner, None, Seen.FORMER, traced.data)

    def _add(self, owner: bytes, enrolment: int | None, role: Seen, data: bytes) -> int:
        ((number,),) = self._db.query(
            f"""INSERT INTO traces (customer, enrolment, role, sealed)
            VALUES ({CUSTOMER}, ?, ?, ?) RETURNING id""",
            (owner, enrolment, role, self._db.cipher.seal(data, owner, role)),
        )
        where = f"customer = {CUSTOMER} AND role = ? AND enrolment IS ?"
        self._db.keep_newest(_KEPT[role], "traces", where, (owner, role, enrolment))
        return int(number)
