"""Each customer's recent verdicts and staff's answers, for retries and for feedback."""

import hashlib
import time
from dataclasses import dataclass, replace

import msgspec
from msgspec import Struct

from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.matchers.verdict import Verdict
from edge_agent.signatures.kinds import Modality
from edge_agent.store.database import CUSTOMER, Database
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.shorthand import in_full, shortened

MAX_VERDICTS = 100
PURPOSE = "verdict"
OWNER = "(SELECT owner FROM customers WHERE id = customer)"
_THEIRS = f"customer = {CUSTOMER}"


class _Sealed(Struct):
    verdict: Verdict
    asked: str
    transaction: str | None = None


_SEALED = msgspec.msgpack.Decoder(_Sealed)


@dataclass(frozen=True)
class Recorded:
    verdict: Verdict
    asked: str
    """What a request with a key was about, so that the key cannot fetch an `accept` for another."""
    modality: Modality
    genuine: bool | None
    """Staff's answer, if they gave one."""
    transaction: str | None
    made_at: float | None
    """Store version 1 did not keep it."""


class Verdicts:
    def __init__(self, database: Database):
        self._db = database

    def add(
        self,
        enrolment: Enrolment,
        verdict: Verdict,
        key: str | None,
        asked: str,
        transaction: str | None,
    ) -> Verdict:
        held = _Sealed(verdict, asked if key else "", transaction)
        owner, data = enrolment.owner, shortened(msgspec.msgpack.encode(held))
        facts = enrolment.modality, verdict.decision, key and _digest(key), time.time()
        ((number,),) = self._db.query(
            f"""INSERT INTO verdicts (customer, modality, decision, request, made_at, sealed)
            VALUES ({CUSTOMER}, ?, ?, ?, ?, ?) RETURNING id""",
            (owner, *facts, self._db.cipher.seal(data, owner, PURPOSE)),
        )
        self._db.keep_newest(MAX_VERDICTS, "verdicts", _THEIRS, (owner,))
        return replace(verdict, id=number)

    def earlier(self, owner: bytes, key: str, asked: str) -> Recorded | None:
        """What a request with this idempotency key got."""
        for found in self._where(f"{_THEIRS} AND request = ?", owner, _digest(key)):
            if found.asked != asked:
                raise ConflictError("this idempotency key was used for another request")
            return found
        return None

    def find(self, owner: bytes, number: int) -> Recorded:
        for found in self._where(f"{_THEIRS} AND id = ?", owner, number * (0 < number < 2**63)):
            return found
        raise NotEnrolledError(f"the customer has no recent verdict {number}")

    def recent(self, owner: bytes) -> list[Recorded]:
        """Newest first."""
        return self._where(f"{_THEIRS} ORDER BY id DESC", owner)

    def waiting(self, most: int) -> list[Recorded]:
        """Every customer's reviews that staff have yet to answer, newest first."""
        pending = "SELECT verdict FROM captures WHERE role = 'pending'"
        return self._where(f"id IN ({pending}) ORDER BY id DESC LIMIT ?", most)

    def answer(self, number: int, genuine: bool) -> None:
        self._db.query("UPDATE verdicts SET genuine = ? WHERE id = ?", (genuine, number))

    def forged_after(self, owner: bytes, number: int) -> bool:
        sql = f"SELECT 1 FROM verdicts WHERE {_THEIRS} AND id > ? AND NOT genuine"
        return bool(self._db.query(sql, (owner, number)))

    def decisions(self, enrolment: Enrolment) -> list[str]:
        """Oldest first."""
        rows = self._db.query(
            f"SELECT decision FROM verdicts WHERE {_THEIRS} AND modality = ? ORDER BY id",
            (enrolment.owner, enrolment.modality),
        )
        return [row[0] for row in rows]

    def _where(self, where: str, *values: object) -> list[Recorded]:
        sql = f"SELECT id, {OWNER}, modality, genuine, made_at, sealed FROM verdicts WHERE {where}"
        found = []
        for number, owner, modality, genuine, made_at, sealed in self._db.query(sql, values):
            held = _SEALED.decode(in_full(self._db.cipher.open(sealed, owner, PURPOSE)))
            verdict = replace(held.verdict, id=number)
            answer = None if genuine is None else bool(genuine)
            found.append(Recorded(verdict, held.asked, modality, answer, held.transaction, made_at))
        return found


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
