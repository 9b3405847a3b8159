"""What a till keeps about each customer."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import msgspec
from msgspec import Struct

from edge_agent.errors import EnrolmentError, NotEnrolledError, TillsignError
from edge_agent.kinds import Kind, Modality
from edge_agent.matching.matcher import Template
from edge_agent.signature import Signature
from edge_agent.store import codec
from edge_agent.store.database import Database

MAX_ID_LENGTH = 200
MAX_SAMPLES = 20
"""The newest training samples of each role that are kept for a customer."""
MAX_VERDICTS = 100
_PAGE = 500


class Role(StrEnum):
    REFERENCE = "reference"
    GENUINE = "genuine"
    FORGED = "forged"


class Customer(Struct, frozen=True):
    customer: str
    kind: Kind
    references: int
    enrolled_at: float
    """Seconds since the epoch."""


@dataclass(frozen=True)
class Enrolment:
    """A customer's row."""

    number: int
    owner: bytes
    record: Customer
    allows_training: bool


_RECORDS = msgspec.msgpack.Decoder(Customer)
_CONSENTING = "FROM consents JOIN enrolments ON id = enrolment WHERE modality = ?"
_SELECT = """SELECT id, owner, record, consents.enrolment IS NOT NULL
    FROM enrolments LEFT JOIN consents ON consents.enrolment = id"""


class Customers:
    def __init__(self, database: Database):
        self._db = database
        self._cipher = database.cipher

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
        """A customer may have one enrolment for each modality."""
        rows = self._db.query(f"{_SELECT} WHERE owner = ?", (self._owner(customer),))
        if not rows:
            raise NotEnrolledError(f"customer {customer!r} is not enrolled")
        return [self._enrolment(*row) for row in rows]

    def __iter__(self) -> Iterator[Enrolment]:
        last = 0
        while rows := self._db.query(f"{_SELECT} WHERE id > ? ORDER BY id LIMIT ?", (last, _PAGE)):
            yield from (self._enrolment(*row) for row in rows)
            last = rows[-1][0]

    def __len__(self) -> int:
        return int(self._db.query("SELECT count(DISTINCT owner) FROM enrolments")[0][0])

    def count_consenting(self, modality: Modality) -> int:
        return int(self._db.query(f"SELECT count(*) {_CONSENTING}", (modality,))[0][0])

    def sample_consenting(self, modality: Modality, most: int) -> list[Enrolment]:
        chosen = f"SELECT id {_CONSENTING} ORDER BY random() LIMIT ?"
        rows = self._db.query(f"{_SELECT} WHERE id IN ({chosen}) ORDER BY id", (modality, most))
        return [self._enrolment(*row) for row in rows]

    def add(
        self,
        record: Customer,
        references: Sequence[Signature],
        *,
        replace: bool,
        allow_training: bool,
    ) -> Enrolment:
        """Call this and the other writers inside a transaction."""
        owner, modality = self._owner(record.customer), record.kind.modality
        replaced = self._db.query(
            "DELETE FROM enrolments WHERE owner = ? AND modality = ? RETURNING id",
            (owner, modality),
        )
        if replaced and not replace:
            raise EnrolmentError(
                f"customer {record.customer!r} is already enrolled; --replace enrols them anew"
            )
        sealed = self._cipher.seal(msgspec.msgpack.encode(record), owner, "record")
        ((number,),) = self._db.query(
            "INSERT INTO enrolments VALUES (NULL, ?, ?, ?) RETURNING id", (owner, modality, sealed)
        )
        enrolment = Enrolment(number, owner, record, allow_training)
        self.set_consent(enrolment, allow_training)
        for reference in references:
            self._add_capture(enrolment, Role.REFERENCE, reference)
        return enrolment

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
            self._db.query(
                "DELETE FROM captures WHERE enrolment = ? AND role != ?", (number, Role.REFERENCE)
            )

    def captures(self, enrolment: Enrolment, role: Role) -> list[Signature]:
        """Oldest first."""
        rows = self._db.query(
            "SELECT sealed FROM captures WHERE enrolment = ? AND role = ? ORDER BY id",
            (enrolment.number, role),
        )
        return [codec.load_capture(self._cipher.open(r[0], enrolment.owner, role)) for r in rows]

    def add_sample(self, enrolment: Enrolment, role: Role, signature: Signature) -> None:
        self._add_capture(enrolment, role, signature)
        self._db.query(
            """DELETE FROM captures WHERE id IN (SELECT id FROM captures
            WHERE enrolment = ? AND role = ? ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (enrolment.number, role, MAX_SAMPLES),
        )

    def template(self, enrolment: Enrolment, kind: Kind, model: str) -> Template | None:
        rows = self._db.query(
            "SELECT sealed FROM templates WHERE enrolment = ? AND kind = ? AND model = ?",
            (enrolment.number, kind, model),
        )
        if not rows:
            return None
        return codec.load_template(self._cipher.open(rows[0][0], enrolment.owner, kind + model))

    def set_template(self, enrolment: Enrolment, kind: Kind, model: str, value: Template) -> None:
        sealed = self._cipher.seal(codec.dump_template(value), enrolment.owner, kind + model)
        self._db.query(
            "INSERT OR REPLACE INTO templates SELECT id, ?, ?, ? FROM enrolments WHERE id = ?",
            (kind, model, sealed, enrolment.number),
        )

    def add_verdict(self, enrolment: Enrolment, decision: str, model: str) -> None:
        self._db.query(
            "INSERT INTO verdicts (enrolment, at, decision, model) VALUES (?, ?, ?, ?)",
            (enrolment.number, time.time(), decision, model),
        )
        self._db.query(
            """DELETE FROM verdicts WHERE id IN (SELECT id FROM verdicts
            WHERE enrolment = ? ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (enrolment.number, MAX_VERDICTS),
        )

    def decisions(self, enrolment: Enrolment) -> list[str]:
        """The customer's recent decisions, oldest first."""
        rows = self._db.query(
            "SELECT decision FROM verdicts WHERE enrolment = ? ORDER BY id", (enrolment.number,)
        )
        return [row[0] for row in rows]

    def _add_capture(self, enrolment: Enrolment, role: Role, signature: Signature) -> None:
        sealed = self._cipher.seal(codec.dump_capture(signature), enrolment.owner, role)
        self._db.query(
            "INSERT INTO captures (enrolment, role, sealed) VALUES (?, ?, ?)",
            (enrolment.number, role, sealed),
        )

    def _owner(self, customer: str) -> bytes:
        if not (customer.strip() and customer.isprintable() and len(customer) <= MAX_ID_LENGTH):
            raise TillsignError(
                f"a customer id has 1 to {MAX_ID_LENGTH} printable characters; "
                f"{customer[:40]!r} does not"
            )
        return self._cipher.pseudonym(customer)

    def _enrolment(self, number: int, owner: bytes, sealed: bytes, consents: int) -> Enrolment:
        record = _RECORDS.decode(self._cipher.open(sealed, owner, "record"))
        return Enrolment(number, owner, record, bool(consents))
