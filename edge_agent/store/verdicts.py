"""Each customer's recent verdicts and staff's answers, for retries and for feedback."""

import hashlib
from dataclasses import dataclass, replace

import msgspec
from msgspec import Struct

from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.matchers.verdict import Verdict
from edge_agent.signatures.kinds import Modality
from edge_agent.store.database import Database
from edge_agent.store.enrolment import Enrolment

MAX_VERDICTS = 100
PURPOSE = "verdict"


class _Sealed(Struct):
    verdict: Verdict
    asked: str


@dataclass(frozen=True)
class Recorded:
    verdict: Verdict
    asked: str
    """What the request was about, so that its key cannot fetch an `accept` for another."""
    modality: Modality
    genuine: bool | None
    """Staff's answer, if they gave one."""


class Verdicts:
    def __init__(self, database: Database):
        self._db = database

    def add(self, enrolment: Enrolment, verdict: Verdict, key: str | None, asked: str) -> Verdict:
        owner = enrolment.owner
        sealed = self._db.cipher.seal(
            msgspec.msgpack.encode(_Sealed(verdict, asked)), owner, PURPOSE
        )
        ((number,),) = self._db.query(
            """INSERT INTO verdicts (owner, modality, decision, request, sealed)
            VALUES (?, ?, ?, ?, ?) RETURNING id""",
            (owner, enrolment.modality, verdict.decision, key and _digest(key), sealed),
        )
        self._db.keep_newest(MAX_VERDICTS, "verdicts", "owner = ?", (owner,))
        return replace(verdict, id=number)

    def earlier(self, owner: bytes, key: str, asked: str) -> Recorded | None:
        """What a request with this idempotency key got."""
        found = self._one(owner, "request", _digest(key))
        if found and found.asked != asked:
            raise ConflictError("this idempotency key was used for another request")
        return found

    def find(self, owner: bytes, number: int) -> Recorded:
        if not (0 < number < 2**63 and (found := self._one(owner, "id", number))):
            raise NotEnrolledError(f"the customer has no recent verdict {number}")
        return found

    def answer(self, number: int, genuine: bool) -> None:
        self._db.query("UPDATE verdicts SET genuine = ? WHERE id = ?", (genuine, number))

    def forged_after(self, owner: bytes, number: int) -> bool:
        sql = "SELECT 1 FROM verdicts WHERE owner = ? AND id > ? AND NOT genuine"
        return bool(self._db.query(sql, (owner, number)))

    def decisions(self, enrolment: Enrolment) -> list[str]:
        """Oldest first."""
        rows = self._db.query(
            "SELECT decision FROM verdicts WHERE owner = ? AND modality = ? ORDER BY id",
            (enrolment.owner, enrolment.modality),
        )
        return [row[0] for row in rows]

    def _one(self, owner: bytes, column: str, value: object) -> Recorded | None:
        for number, modality, genuine, sealed in self._db.query(
            f"SELECT id, modality, genuine, sealed FROM verdicts WHERE owner = ? AND {column} = ?",
            (owner, value),
        ):
            held = msgspec.msgpack.decode(
                self._db.cipher.open(sealed, owner, PURPOSE), type=_Sealed
            )
            answer = None if genuine is None else bool(genuine)
            return Recorded(replace(held.verdict, id=number), held.asked, modality, answer)
        return None


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
