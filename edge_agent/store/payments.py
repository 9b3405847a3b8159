"""Payments that the till's software started. They hang from their customer, and go with them."""

import hashlib
from enum import StrEnum, auto

import msgspec
from msgspec import Struct

from edge_agent.release.calibration import Policy
from edge_agent.store import verdicts
from edge_agent.store.database import Database

PURPOSE = "payment"


class State(StrEnum):
    WAITING = auto()
    """For a signature."""
    REVIEW = auto()
    ACCEPTED = auto()
    REFUSED = auto()
    DECLINED = auto()
    """By the customer."""
    CANCELLED = auto()
    EXPIRED = auto()

    @property
    def final(self) -> bool:
        return self not in (State.WAITING, State.REVIEW)


class Terms(Struct, frozen=True):
    """What the software asked for."""

    starter: str
    id: str
    """The starter's own name for it."""
    screen: str
    customer: str
    amount: str
    transaction: str | None
    stricter: Policy | None
    seconds: int
    """How long the customer has to sign."""


class Payment(Struct, frozen=True):
    terms: Terms
    ticket: str
    """Stands for it on the screen."""
    state: State
    since: float
    tries: tuple[str, ...] = ()
    """A hash of each capture that got a verdict."""
    verdict: int | None = None
    """Of the last try."""


_PAYMENTS = msgspec.msgpack.Decoder(Payment)


class StoredPayments:
    """Call the writers inside a transaction."""

    def __init__(self, database: Database):
        self._db = database

    def add(self, owner: bytes, new: Payment) -> None:
        name = _name(new.terms.starter, new.terms.id)
        self._db.query(
            """INSERT INTO payments (owner, name, ticket, screen, made_at, sealed)
            VALUES (?, ?, ?, ?, ?, ?)""",
            (owner, name, new.ticket, new.terms.screen, new.since, self._sealed(owner, new)),
        )

    def update(self, payment: Payment) -> None:
        self._db.query(
            "UPDATE payments SET verdict = ?, sealed = ? WHERE ticket = ?",
            (payment.verdict, self._sealed(self.owner(payment), payment), payment.ticket),
        )

    def owner(self, payment: Payment) -> bytes:
        """Empty once the customer is erased."""
        rows = self._db.query("SELECT owner FROM payments WHERE ticket = ?", (payment.ticket,))
        return bytes(rows[0][0]) if rows else b""

    def named(self, starter: str, id: str) -> Payment | None:
        return self._newest("name = ?", _name(starter, id))

    def with_ticket(self, ticket: str) -> Payment | None:
        return self._newest("ticket = ?", ticket)

    def last_on(self, screen: str) -> Payment | None:
        return self._newest("screen = ?", screen)

    def of_verdict(self, verdict: int) -> Payment | None:
        theirs = f"owner = (SELECT {verdicts.OWNER} FROM verdicts WHERE id = ?)"
        return self._newest(f"{theirs} AND verdict = ?", verdict, verdict)

    def before(self, when: float) -> list[int]:
        return [n for (n,) in self._db.query("SELECT id FROM payments WHERE made_at < ?", (when,))]

    def remove(self, number: int) -> None:
        self._db.query("DELETE FROM payments WHERE id = ?", (number,))

    def _newest(self, where: str, *values: object) -> Payment | None:
        sql = f"SELECT owner, sealed FROM payments WHERE {where} ORDER BY id DESC LIMIT 1"
        for owner, sealed in self._db.query(sql, values):
            return _PAYMENTS.decode(self._db.cipher.open(sealed, owner, PURPOSE))
        return None

    def _sealed(self, owner: bytes, payment: Payment) -> bytes:
        return self._db.cipher.seal(msgspec.msgpack.encode(payment), owner, PURPOSE)


def _name(starter: str, id: str) -> bytes:
    return hashlib.sha256(f"{starter}\0{id}".encode()).digest()
