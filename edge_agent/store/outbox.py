"""The update that waits to be sent. Erasure or withdrawal of any of its sources deletes it.

A source is the number of a customer's enrolment or, if negative, of a drill writer.
"""

from collections.abc import Sequence

from edge_agent.signatures.kinds import Modality
from edge_agent.store.database import Database


class Outbox:
    def __init__(self, database: Database, modality: Modality = Modality.PEN):
        self._db, self._modality = database, modality

    def put(self, round_id: str, payload: bytes, sources: Sequence[int]) -> bool:
        """Replace the waiting update. False if a source has withdrawn since training began."""
        with self._db.transaction():
            self.clear()
            if not self.consenting(sources):
                return False
            self._db.query(
                "INSERT INTO outbox VALUES (?, ?, ?)", (round_id, self._modality, payload)
            )
            for number in (number for number in sources if number > 0):
                self._db.query("INSERT INTO outbox_sources VALUES (?, ?)", (round_id, number))
        return True

    def consenting(self, sources: Sequence[int]) -> bool:
        sql = """SELECT 1 FROM enrolments JOIN customers USING (owner)
            WHERE enrolments.id = ?1 AND trains UNION SELECT 1 FROM drill_writers WHERE id = ?1"""
        return all(self._db.query(sql, (number,)) for number in sources)

    def round(self) -> str | None:
        rows = self._db.query("SELECT round FROM outbox WHERE modality = ?", (self._modality,))
        return rows[0][0] if rows else None

    def payload(self, round_id: str) -> bytes | None:
        rows = self._db.query("SELECT payload FROM outbox WHERE round = ?", (round_id,))
        return rows[0][0] if rows else None

    def clear(self) -> None:
        self._db.query("DELETE FROM outbox WHERE modality = ?", (self._modality,))
