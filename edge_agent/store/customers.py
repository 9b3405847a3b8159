"""What a till keeps about each customer."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

from edge_agent.errors import ConflictError, EnrolmentError, NotEnrolledError, TillsignError
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.guards.tries import Tries
from edge_agent.matchers.matcher import Template
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store import codec
from edge_agent.store.cipher import Cipher
from edge_agent.store.database import Database

MAX_ID_LENGTH = 200
_PAGE = 500


class Role(StrEnum):
    REFERENCE = "reference"
    LEARNED = "learned"
    """Confidently accepted, and now a reference too."""
    GENUINE = "genuine"
    FORGED = "forged"
    PENDING = "pending"
    """A query that waits for staff to review it."""


KEPT = {Role.REFERENCE: MAX_REFERENCES, Role.LEARNED: 4, Role.GENUINE: 20, Role.FORGED: 20}
KEPT[Role.PENDING] = 3


class Customer(Struct, frozen=True):
    customer: str
    kind: Kind
    references: int
    enrolled_at: float
    """Seconds since the epoch."""
    consent: str
    """How they agreed to verification."""
    handle: str
    """Stands for them in the audit log."""
    warnings: list[str]
    learned: int = 0
    learned_at: float | None = None


@dataclass(frozen=True)
class Enrolment:
    """A customer's row."""

    number: int
    owner: bytes
    record: Customer
    allows_training: bool
    used_at: float
    """When they enrolled, or were last accepted or confirmed."""
    tries: Tries

    def label(self, model: str) -> str:
        """Tells a current template from one of another release, or of other references."""
        return f"{model}/{self.record.learned}/{self.record.learned_at}"


_RECORDS = msgspec.msgpack.Decoder(Customer)
_CONSENTING = "FROM consents JOIN enrolments ON id = enrolment WHERE modality = ?"
_SELECT = """SELECT id, owner, record, consents.enrolment IS NOT NULL, used_at, failures, failed_at
    FROM enrolments LEFT JOIN consents ON consents.enrolment = id"""


def sealed_record(record: Customer, owner: bytes, cipher: Cipher) -> bytes:
    return cipher.seal(msgspec.msgpack.encode(record), owner, "record")


class Customers:
    def __init__(self, database: Database):
        self._db = database

    @property
    def _cipher(self) -> Cipher:
        return self._db.cipher

    def find(self, customer: str, modality: Modality = Modality.PEN) -> Enrolment:
        enrolments = self.find_all(customer)
        for enrolment in enrolments:
            if enrolment.record.kind.modality is modality:
                return enrolment
        other = enrolments[0].record.kind.modality
        raise NotEnrolledError(
            f"customer {customer!r} has {other} references, and no {modality} ones"
        )

    def find_all(self, customer: str) -> list[Enrolment]:
        if not (enrolments := self.of(customer)):
            raise NotEnrolledError(f"customer {customer!r} is not enrolled")
        return enrolments

    def of(self, customer: str) -> list[Enrolment]:
        """A customer may have one enrolment for each modality."""
        rows = self._db.query(f"{_SELECT} WHERE owner = ?", (self._owner(customer),))
        return [self._enrolment(*row) for row in rows]

    def page(self, after: int, size: int) -> list[Enrolment]:
        rows = self._db.query(f"{_SELECT} WHERE id > ? ORDER BY id LIMIT ?", (after, size))
        return [self._enrolment(*row) for row in rows]

    def __iter__(self) -> Iterator[Enrolment]:
        last = 0
        while page := self.page(last, _PAGE):
            yield from page
            last = page[-1].number

    def __len__(self) -> int:
        return int(self._db.query("SELECT count(DISTINCT owner) FROM enrolments")[0][0])

    def count_consenting(self, modality: Modality) -> int:
        return int(self._db.query(f"SELECT count(*) {_CONSENTING}", (modality,))[0][0])

    def sample_consenting(self, modality: Modality, most: int) -> list[Enrolment]:
        chosen = f"SELECT id {_CONSENTING} ORDER BY random() LIMIT ?"
        rows = self._db.query(f"{_SELECT} WHERE id IN ({chosen}) ORDER BY id", (modality, most))
        return [self._enrolment(*row) for row in rows]

    def unused_since(self, when: float) -> list[str]:
        owners = "SELECT min(id) FROM enrolments GROUP BY owner HAVING max(used_at) < ?"
        rows = self._db.query(f"{_SELECT} WHERE id IN ({owners})", (when,))
        return [self._enrolment(*row).record.customer for row in rows]

    def add(self, record: Customer, *, replace: bool, allow_training: bool) -> Enrolment:
        """Call this and the other writers inside a transaction."""
        owner, modality = self._owner(record.customer), record.kind.modality
        replaced = self._db.query(
            "DELETE FROM enrolments WHERE owner = ? AND modality = ? RETURNING id",
            (owner, modality),
        )
        if replaced and not replace:
            raise ConflictError(
                f"customer {record.customer!r} is already enrolled; ask to replace the enrolment"
            )
        ((number,),) = self._db.query(
            """INSERT INTO enrolments (owner, modality, record, used_at)
            VALUES (?, ?, ?, ?) RETURNING id""",
            (owner, modality, sealed_record(record, owner, self._cipher), record.enrolled_at),
        )
        enrolment = Enrolment(number, owner, record, allow_training, record.enrolled_at, Tries())
        self.set_consent(enrolment, allow_training)
        return enrolment

    def set_tries(self, enrolment: Enrolment, tries: Tries, used_at: float) -> None:
        """For both modalities, or a forger would get two tries at each."""
        self._db.query(
            """UPDATE enrolments SET failures = ?, failed_at = ?, used_at = max(used_at, ?)
            WHERE owner = ?""",
            (tries.failures, tries.failed_at, used_at, enrolment.owner),
        )

    def learn(self, enrolment: Enrolment, signature: Signature | None, now: float) -> None:
        """Add a reference beside the originals or, with None, drop all that were added."""
        if signature:
            self.add_capture(enrolment, Role.LEARNED, signature)
        else:
            self._db.keep_newest("captures", enrolment.number, Role.LEARNED, 0)
        count = min(enrolment.record.learned + 1, KEPT[Role.LEARNED]) if signature else 0
        record = msgspec.structs.replace(enrolment.record, learned=count, learned_at=now)
        self._db.query(
            "UPDATE enrolments SET record = ? WHERE id = ?",
            (sealed_record(record, enrolment.owner, self._cipher), enrolment.number),
        )
        self._db.query("DELETE FROM templates WHERE enrolment = ?", (enrolment.number,))

    def remove(self, enrolment: Enrolment) -> None:
        self._db.query("DELETE FROM enrolments WHERE id = ?", (enrolment.number,))

    def confirm(self, enrolment: Enrolment) -> Enrolment:
        """The row as it is now. Another process may have changed it since it was read."""
        current = self.find(enrolment.record.customer, enrolment.record.kind.modality)
        if current.number != enrolment.number:
            raise EnrolmentError("the customer was enrolled anew meanwhile; try again")
        return current

    def set_consent(self, enrolment: Enrolment, allowed: bool) -> None:
        """Withdrawing also deletes the training samples, and any update made from them."""
        number = enrolment.number
        if allowed:
            self._db.query("INSERT OR IGNORE INTO consents VALUES (?)", (number,))
        else:
            self._db.query("DELETE FROM consents WHERE enrolment = ?", (number,))
            for role in (Role.GENUINE, Role.FORGED):
                self._db.keep_newest("captures", number, role, 0)

    def captures(
        self, enrolment: Enrolment, role: Role, verdict: int | None = None
    ) -> list[Signature]:
        """Oldest first: all in that role, or only the query of a verdict."""
        rows = self._db.query(
            """SELECT sealed FROM captures WHERE enrolment = ? AND role = ?
            AND (? IS NULL OR verdict = ?) ORDER BY id""",
            (enrolment.number, role, verdict, verdict),
        )
        return [codec.load_capture(self._cipher.open(r[0], enrolment.owner, role)) for r in rows]

    def add_capture(
        self, enrolment: Enrolment, role: Role, signature: Signature, verdict: int | None = None
    ) -> None:
        sealed = self._cipher.seal(codec.dump_capture(signature), enrolment.owner, role)
        self._db.query(
            "INSERT INTO captures (enrolment, role, verdict, sealed) VALUES (?, ?, ?, ?)",
            (enrolment.number, role, verdict, sealed),
        )
        self._db.keep_newest("captures", enrolment.number, role, KEPT[role])

    def take_query(self, enrolment: Enrolment, verdict: int) -> Signature | None:
        """Remove a verdict's query, in whichever role it was kept."""
        rows = self._db.query(
            "DELETE FROM captures WHERE enrolment = ? AND verdict = ? RETURNING sealed, role",
            (enrolment.number, verdict),
        )
        for sealed, role in rows:
            return codec.load_capture(self._cipher.open(sealed, enrolment.owner, role))
        return None

    def template(self, enrolment: Enrolment, kind: Kind, model: str) -> Template | None:
        label = enrolment.label(model)
        rows = self._db.query(
            "SELECT sealed FROM templates WHERE enrolment = ? AND kind = ? AND model = ?",
            (enrolment.number, kind, label),
        )
        if not rows:
            return None
        return codec.load_template(self._cipher.open(rows[0][0], enrolment.owner, kind + label))

    def set_template(self, enrolment: Enrolment, kind: Kind, model: str, value: Template) -> None:
        label = enrolment.label(model)
        sealed = self._cipher.seal(codec.dump_template(value), enrolment.owner, kind + label)
        self._db.query(
            "INSERT OR REPLACE INTO templates SELECT id, ?, ?, ? FROM enrolments WHERE id = ?",
            (kind, label, sealed, enrolment.number),
        )

    def _owner(self, customer: str) -> bytes:
        if not (customer.strip() and customer.isprintable() and len(customer) <= MAX_ID_LENGTH):
            raise TillsignError(
                f"a customer id has 1 to {MAX_ID_LENGTH} printable characters; "
                f"{customer[:40]!r} does not"
            )
        return self._cipher.pseudonym(customer)

    def _enrolment(self, number: int, owner: bytes, sealed: bytes, *rest: Any) -> Enrolment:
        consents, used_at, *tries = rest
        record = _RECORDS.decode(self._cipher.open(sealed, owner, "record"))
        return Enrolment(number, owner, record, bool(consents), used_at, Tries(*tries))
