"""Receipts, found by a keyed hash of their transaction.

They do not hang from their customer, since they must outlast a transfer to another till.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from cryptography.hazmat.primitives.asymmetric import ec

from edge_agent.errors import DamagedError
from edge_agent.store.cipher import Cipher
from edge_agent.store.database import Database
from edge_agent.store.migrations import RECEIPT_KEY
from edge_agent.store.receipt import Personal, Receipt, Signed, Signer

_PAGE = 200


class Filed(NamedTuple):
    number: int
    verdict: int | None
    """None once it has come through a backup, which holds no verdicts."""
    made_at: float | None
    """None if the clock was wrong."""
    signed: Signed
    personal: Personal | None


class Receipts:
    """Call the writers inside a transaction."""

    def __init__(self, database: Database):
        self._db = database

    @property
    def signer(self) -> Signer:
        return _signer(self._db.fact(RECEIPT_KEY) or b"")

    def add(
        self,
        receipt: Receipt | Signed,
        personal: Personal | None,
        made_at: float | None,
        verdict: int | None = None,
    ) -> None:
        signed = receipt if isinstance(receipt, Signed) else self.signer.signed(receipt)
        self._db.query(
            """INSERT INTO receipts (name, signed, owner, personal, made_at, verdict)
            VALUES (?, ?, ?, ?, ?, ?)""",
            (*_sealed(self._db.cipher, signed, personal), made_at, verdict),
        )

    def sign_again(self, filed: Filed, receipt: Receipt) -> None:
        self._rewrite(filed._replace(signed=self.signer.signed(receipt)), self._db.cipher)

    def of_transaction(self, transaction: str) -> list[Filed]:
        """Oldest first."""
        return self._readable("name = ? ORDER BY id", _name(self._db.cipher, transaction))

    def of_customer(self, owner: bytes, most: int) -> list[Filed]:
        """Newest first."""
        return self._readable("owner = ? ORDER BY id DESC LIMIT ?", owner, most)

    def of_verdict(self, owner: bytes, verdict: int) -> list[Filed]:
        return self._readable("owner = ? AND verdict = ?", owner, verdict)

    def __iter__(self) -> Iterator[Filed]:
        ((first, last),) = self._db.query("SELECT min(id), max(id) FROM receipts")
        for start in range(first or 0, (last or -1) + 1, _PAGE):
            yield from self._readable("id >= ? AND id < ? ORDER BY id", start, start + _PAGE)

    def __len__(self) -> int:
        return int(self._db.query("SELECT count(*) FROM receipts")[0][0])

    def forget(self, owner: bytes) -> None:
        self._db.query(
            "UPDATE receipts SET owner = NULL, personal = NULL WHERE owner = ?", (owner,)
        )

    def date_the_undated(self, now: float | None) -> None:
        self._db.query("UPDATE receipts SET made_at = ? WHERE made_at IS NULL", (now,))

    def before(self, when: float) -> list[int]:
        return [n for (n,) in self._db.query("SELECT id FROM receipts WHERE made_at < ?", (when,))]

    def remove(self, number: int) -> None:
        self._db.query("DELETE FROM receipts WHERE id = ?", (number,))

    def encrypt_anew(self, cipher: Cipher) -> None:
        """What cannot be read goes, since no erasure could find it under the new key."""
        unread = {number for (number,) in self._db.query("SELECT id FROM receipts")}
        for filed in self:
            self._rewrite(filed, cipher)
            unread.discard(filed.number)
        for number in unread:
            self.remove(number)

    def _rewrite(self, filed: Filed, cipher: Cipher) -> None:
        self._db.query(
            "UPDATE receipts SET name = ?, signed = ?, owner = ?, personal = ? WHERE id = ?",
            (*_sealed(cipher, filed.signed, filed.personal), filed.number),
        )

    def _readable(self, where: str, *values: object) -> list[Filed]:
        sql = f"SELECT id, verdict, made_at, name, signed, personal FROM receipts WHERE {where}"
        return [filed for row in self._db.query(sql, values) if (filed := self._filed(*row))]

    def _filed(self, number: int, verdict: int | None, made_at: float, *rest: Any) -> Filed | None:
        (name, sealed, private), cipher = rest, self._db.cipher
        signed = personal = None
        with suppress(DamagedError):
            signed = msgspec.msgpack.decode(cipher.recover(sealed, name, "receipt"), type=Signed)
            if private:
                data = cipher.open(private, name, "receipt's signature")
                personal = msgspec.msgpack.decode(data, type=Personal)
        return Filed(number, verdict, made_at, signed, personal) if signed else None


@lru_cache(1)
def _signer(secret: bytes) -> Signer:
    return Signer(ec.derive_private_key(int.from_bytes(secret), ec.SECP256R1()))


def _name(cipher: Cipher, transaction: str) -> bytes:
    return cipher.pseudonym(f"\0{transaction}")  # which no customer's id can be


def _sealed(cipher: Cipher, signed: Signed, personal: Personal | None) -> tuple[bytes | None, ...]:
    name = _name(cipher, signed.receipt.transaction)
    sealed = cipher.seal(msgspec.msgpack.encode(signed), name, "receipt")
    if not personal:
        return name, sealed, None, None
    private = cipher.seal(msgspec.msgpack.encode(personal), name, "receipt's signature")
    return name, sealed, cipher.pseudonym(personal.customer), private
