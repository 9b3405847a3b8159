"""Customers, and their enrolments: one for each modality.

The database never holds an id in the clear. A customer's `owner` is a keyed hash of the id as it
was stored, and `name` is one of its normalised form. Call the writers inside a transaction.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from edge_agent.errors import ConflictError, DamagedError, EnrolmentError, NotEnrolledError
from edge_agent.guards.tries import Tries
from edge_agent.signatures.kinds import Modality
from edge_agent.store.captures import Role
from edge_agent.store.database import Database
from edge_agent.store.enrolment import Enrolment, Origin, Record
from edge_agent.store.ids import normalised

_PAGE = 500
_RECORDS = msgspec.msgpack.Decoder(Record)
_JOINED = "FROM customers JOIN enrolments USING (owner)"
_SELECT = f"""SELECT enrolments.id, owner, record, subjects, unshared,
    trains, used_at, dispute, failures, failed_at {_JOINED}"""
_CONSENTING = f"{_JOINED} WHERE trains AND modality = ?"


class Customers:
    def __init__(self, database: Database):
        self._db = database

    # Finding

    def owners_named(self, customer: str) -> list[bytes]:
        """Several only where version 1 stored two spellings of one id."""
        name = self._db.cipher.pseudonym(normalised(customer))
        return [
            row[0] for row in self._db.query("SELECT owner FROM customers WHERE name = ?", (name,))
        ]

    def owner(self, customer: str) -> bytes | None:
        """It opens no record, so it finds a damaged customer too."""
        owners = self.owners_named(customer)
        if len(owners) < 2:
            return owners[0] if owners else None
        if (exact := self._db.cipher.pseudonym(customer)) in owners:
            return exact
        spellings = ", ".join(ascii(stored) for owner in owners if (stored := self.id_of(owner)))
        raise ConflictError(f"{len(owners)} customers have this id; give one of {spellings}")

    def find_owner(self, customer: str) -> bytes:
        if not (owner := self.owner(customer)):
            raise NotEnrolledError(f"customer {customer!r} is not enrolled")
        return owner

    def numbers(self, owner: bytes) -> dict[Modality, int]:
        """Of their enrolments, damaged or not."""
        rows = self._db.query("SELECT modality, id FROM enrolments WHERE owner = ?", (owner,))
        return {Modality(modality): number for modality, number in rows}

    def namesakes(self) -> list[str]:
        """The customers whose ids differ from another's only in spelling."""
        shared = "SELECT name FROM customers GROUP BY name HAVING count(*) > 1"
        return sorted({e.record.customer for e in self._readable(f"WHERE name IN ({shared})")})

    def of(self, customer: str) -> list[Enrolment]:
        name = normalised(customer)
        rows = self._db.query(f"{_SELECT} WHERE name = ?", (self._db.cipher.pseudonym(name),))
        if len({owner for _, owner, *_ in rows}) > 1:
            enrolments = self.owned_by(self.find_owner(customer))
        else:
            enrolments = [self._enrolment(*row) for row in rows]
        # `name` is not sealed, so the record has the last word on whose it is.
        if any(normalised(e.record.customer) != name for e in enrolments):
            raise DamagedError(f"the entry that finds customer {customer!r} is damaged")
        return enrolments

    def owned_by(self, owner: bytes) -> list[Enrolment]:
        rows = self._db.query(f"{_SELECT} WHERE owner = ?", (owner,))
        return [self._enrolment(*row) for row in rows]

    def find_all(self, customer: str) -> list[Enrolment]:
        if not (enrolments := self.of(customer)):
            raise NotEnrolledError(f"customer {customer!r} is not enrolled")
        return enrolments

    def find(self, customer: str, modality: Modality = Modality.PEN) -> Enrolment:
        enrolments = self.find_all(customer)
        for enrolment in enrolments:
            if enrolment.modality is modality:
                return enrolment
        raise NotEnrolledError(
            f"customer {customer!r} has {enrolments[0].modality} references, and no {modality} ones"
        )

    def confirm(self, enrolment: Enrolment) -> Enrolment:
        """The row as it is now. Another process may have changed it since it was read."""
        for current in self.owned_by(enrolment.owner):
            if current.number == enrolment.number:
                return current
        self.find(enrolment.record.customer, enrolment.modality)
        raise EnrolmentError("the customer was enrolled anew meanwhile; try again")

    # Listing. These pass over a record that is damaged beyond repair.

    def readable(self, owner: bytes) -> list[Enrolment]:
        return list(self._readable("WHERE owner = ?", owner))

    def id_of(self, owner: bytes) -> str | None:
        """As it was stored. None if damage has taken it."""
        return next((enrolment.record.customer for enrolment in self.readable(owner)), None)

    def handle(self, owner: bytes) -> str:
        return next((enrolment.record.handle for enrolment in self.readable(owner)), "")

    def after(self, number: int) -> Iterator[Enrolment]:
        sql = "SELECT max(id) FROM (SELECT id FROM enrolments WHERE id > ? ORDER BY id LIMIT ?)"
        while last := self._db.query(sql, (number, _PAGE))[0][0]:
            where = "WHERE enrolments.id > ? AND enrolments.id <= ? ORDER BY enrolments.id"
            yield from self._readable(where, number, last)
            number = last

    def __iter__(self) -> Iterator[Enrolment]:
        return self.after(0)

    def __len__(self) -> int:
        return int(self._db.query("SELECT count(*) FROM customers")[0][0])

    def newest(self) -> int:
        """An enrolment's number."""
        return int(self._db.query("SELECT ifnull(max(id), 0) FROM enrolments")[0][0])

    def next_unshared(self) -> bytes | None:
        """An owner."""
        sql = "SELECT owner FROM enrolments WHERE unshared IS NOT NULL ORDER BY id LIMIT 1"
        return next((owner for (owner,) in self._db.query(sql)), None)

    def owners(self) -> list[bytes]:
        return [owner for (owner,) in self._db.query("SELECT owner FROM customers ORDER BY id")]

    def count_consenting(self, modality: Modality) -> int:
        return int(self._db.query(f"SELECT count(*) {_CONSENTING}", (modality,))[0][0])

    def sample_consenting(
        self, modality: Modality, most: int, defrauded: bool = False
    ) -> list[Enrolment]:
        """If `defrauded`, only of those whose signature is known to have been forged."""
        forged = (
            f"AND enrolments.id IN (SELECT enrolment FROM captures WHERE role = '{Role.FORGED}')"
        )
        chosen = (
            f"SELECT enrolments.id {_CONSENTING} {forged * defrauded} ORDER BY random() LIMIT ?"
        )
        where = f"WHERE enrolments.id IN ({chosen}) ORDER BY enrolments.id"
        return list(self._readable(where, modality, most))

    # Writing

    def add(
        self, record: Record, unshared: Origin | None = Origin.BROUGHT, subjects: Sequence[str] = ()
    ) -> Enrolment:
        """An enrolment, in the place of any of its modality, and the customer if they are new."""
        cipher = self._db.cipher
        owner, name = map(cipher.pseudonym, (record.customer, normalised(record.customer)))
        self._db.query("INSERT OR IGNORE INTO customers (owner, name) VALUES (?, ?)", (owner, name))
        self.remove_enrolment(owner, record.kind.modality)
        sealed = record.sealed(owner, cipher)
        ((number,),) = self._db.query(
            """INSERT INTO enrolments (owner, modality, record, unshared, subjects)
            VALUES (?, ?, ?, ?, ?) RETURNING id""",
            (owner, record.kind.modality, sealed, unshared, " ".join(subjects)),
        )
        return next(self._readable("WHERE enrolments.id = ?", number))

    def update(self, enrolment: Enrolment, **changes: Any) -> Enrolment:
        """For a change of its references, which outdates its templates."""
        record = msgspec.structs.replace(enrolment.record, **changes)
        self._db.query(
            "UPDATE enrolments SET record = ? WHERE id = ?",
            (record.sealed(enrolment.owner, self._db.cipher), enrolment.number),
        )
        self._db.query("DELETE FROM templates WHERE enrolment = ?", (enrolment.number,))
        return replace(enrolment, record=record)

    def set_shared(self, number: int, subjects: Sequence[str]) -> None:
        sql = "UPDATE enrolments SET unshared = NULL, subjects = ? WHERE id = ?"
        self._db.query(sql, (" ".join(subjects), number))

    def count_as_brought(self) -> None:
        self._db.query("UPDATE enrolments SET unshared = ?", (Origin.BROUGHT,))

    def remove(self, owner: bytes) -> None:
        self._db.query("DELETE FROM customers WHERE owner = ?", (owner,))

    def remove_enrolment(self, owner: bytes, modality: Modality) -> None:
        self._db.query("DELETE FROM enrolments WHERE owner = ? AND modality = ?", (owner, modality))

    def set_tries(self, owner: bytes, tries: Tries) -> None:
        self._db.query(
            "UPDATE customers SET failures = ?, failed_at = ? WHERE owner = ?",
            (tries.failures, tries.failed_at, owner),
        )

    def set_consent(self, owner: bytes, allowed: bool) -> None:
        """Withdrawing also deletes the training samples, and any update made from them."""
        self._db.query("UPDATE customers SET trains = ? WHERE owner = ?", (allowed, owner))
        if not allowed:
            theirs = "enrolment IN (SELECT id FROM enrolments WHERE owner = ?)"
            self._db.query(
                f"""DELETE FROM captures WHERE {theirs} AND role IN (?, ?);
                DELETE FROM outbox
                WHERE round IN (SELECT round FROM outbox_sources WHERE {theirs})""",
                (owner, Role.GENUINE, Role.FORGED, owner),
            )

    def _readable(self, where: str, *values: object) -> Iterator[Enrolment]:
        for row in self._db.query(f"{_SELECT} {where}", values):
            with suppress(DamagedError):
                yield self._enrolment(*row)

    def _enrolment(self, number: int, owner: bytes, sealed: bytes, *rest: Any) -> Enrolment:
        subjects, unshared, trains, used_at, dispute, *tries = rest
        record = _RECORDS.decode(self._db.cipher.recover(sealed, owner, "record"))
        return Enrolment(
            number,
            owner,
            record,
            tuple(subjects.split()),
            Origin(unshared) if unshared else None,
            bool(trains),
            used_at,
            Tries(*tries),
            bool(dispute),
        )
