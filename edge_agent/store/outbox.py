"""The update that waits to be sent. Erasure or withdrawal of any of its customers deletes it."""

from collections.abc import Sequence

from edge_agent.signatures.kinds import Modality
from edge_agent.store.database import Database


class Outbox:
    def __init__(self, database: Database, modality: Modality = Modality.PEN):
        self._db, self._modality = database, modality

    def put(self, round_id: str, payload: bytes, enrolments: Sequence[int]) -> bool:
        """Replace the waiting update. False if a customer has withdrawn since training began."""
        with self._db.transaction():
            self.clear()
            if not self.consenting(enrolments):
                return False
            self._db.query(
                "INSERT INTO outbox VALUES (?, ?, ?)", (round_id, self._modality, payload)
            )
            for number in enrolments:
                self._db.query("INSERT INTO outbox_sources VALUES (?, ?)", (round_id, number))
        return True

    def consenting(self, enrolments: Sequence[int]) -> bool:
        sql = """SELECT 1 FROM enrolments JOIN customers USING (owner)
            WHERE enrolments.id = ? AND trains"""
        return all(self._db.query(sql, (number,)) for number in enrolments)

    def round(self) -> str | None:
        rows = self._db.query("SELECT round FROM outbox WHERE modality = ?", (self._modality,))
        return rows[0][0] if rows else None

    def payload(self, round_id: str) -> bytes | None:
        rows = self._db.query("SELECT payload FROM outbox WHERE round = ?", (round_id,))
        return rows[0][0] if rows else None

    def clear(self) -> None:
        self._db.query("DELETE FROM outbox WHERE modality = ?", (self._modality,))
