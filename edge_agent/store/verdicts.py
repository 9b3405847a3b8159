"""Each customer's recent verdicts, for retries and for feedback."""

import hashlib
from dataclasses import replace

import msgspec
from msgspec import Struct

from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.matchers.verdict import Verdict
from edge_agent.store.customers import Enrolment
from edge_agent.store.database import Database

MAX_VERDICTS = 100


class _Kept(Struct):
    verdict: Verdict
    asked: str
    """What the request was about, so that its key cannot fetch an `accept` for another."""


class Verdicts:
    def __init__(self, database: Database):
        self._db = database

    def add(self, enrolment: Enrolment, verdict: Verdict, key: str | None, asked: str) -> Verdict:
        kept = msgspec.msgpack.encode(_Kept(verdict, asked))
        ((number,),) = self._db.query(
            """INSERT INTO verdicts (enrolment, role, decision, request, sealed)
            VALUES (?, 'verdict', ?, ?, ?) RETURNING id""",
            (
                enrolment.number,
                verdict.decision,
                key and _digest(key),
                self._db.cipher.seal(kept, enrolment.owner, "verdict"),
            ),
        )
        self._db.keep_newest("verdicts", enrolment.number, "verdict", MAX_VERDICTS)
        return replace(verdict, id=number)

    def earlier(self, enrolment: Enrolment, key: str, asked: str) -> Verdict | None:
        """The verdict that a request with this key got."""
        for number, sealed in self._db.query(
            "SELECT id, sealed FROM verdicts WHERE enrolment = ? AND request = ?",
            (enrolment.number, _digest(key)),
        ):
            kept = self._open(enrolment, sealed)
            if kept.asked != asked:
                raise ConflictError("this idempotency key was used for another request")
            return replace(kept.verdict, id=number)
        return None

    def find(self, enrolments: list[Enrolment], number: int) -> tuple[Enrolment, Verdict]:
        """Among one customer's enrolments."""
        sql = "SELECT sealed FROM verdicts WHERE id = ? AND enrolment = ?"
        for enrolment in enrolments if 0 < number < 2**63 else []:
            for (sealed,) in self._db.query(sql, (number, enrolment.number)):
                return enrolment, self._open(enrolment, sealed).verdict
        raise NotEnrolledError(f"the customer has no recent verdict {number}")

    def decisions(self, enrolment: Enrolment) -> list[str]:
        """Oldest first."""
        rows = self._db.query(
            "SELECT decision FROM verdicts WHERE enrolment = ? ORDER BY id", (enrolment.number,)
        )
        return [row[0] for row in rows]

    def _open(self, enrolment: Enrolment, sealed: bytes) -> _Kept:
        data = self._db.cipher.open(sealed, enrolment.owner, "verdict")
        return msgspec.msgpack.decode(data, type=_Kept)


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
