"""A record: one change to one customer of a group, sealed and signed by the till that made it.

Records may be merged in any order and any number of times. The hub and the tills apply one rule,
`Header.beats`, which needs no key and no clock.
"""

import hashlib
from enum import StrEnum
from functools import lru_cache
from typing import Annotated

from cryptography import x509
from msgspec import Meta, Struct

from broker.protocol.credentials import Identity
from broker.protocol.messages import Token, decode
from broker.protocol.signing import Envelope, issued_by, open_from_till, sign
from broker.support.errors import ProtocolError

MAX_RECORD_BYTES = 8 * 2**20
KEPT_NOTES = 32
"""Of a customer's visits, and of their holds, only this many of the newest are kept."""

Name = Annotated[bytes, Meta(min_length=16, max_length=16)]


class Change(StrEnum):
    ERASURE = "erasure"
    ENROLMENT = "enrolment"
    HOLD = "hold"
    VISIT = "visit"


class Header(Struct, frozen=True, array_like=True):
    """What the hub can read."""

    change: Change
    name: Name
    """A keyed hash of the customer's id."""
    subject: Token
    """Names the erasure, enrolment, hold or visit. Two tills may bring in the same enrolment."""
    key: Token
    """Names the group's key that the body is sealed with."""
    after: frozenset[Token] = frozenset()
    """The subjects of the customer's erasures that the till knew of."""
    replaces: frozenset[Token] = frozenset()
    """The subjects of the enrolments that this one replaces, and of all that those replaced."""

    def __post_init__(self) -> None:
        if self.replaces and (self.change is not Change.ENROLMENT or self.subject in self.replaces):
            raise ValueError("only an enrolment replaces, and never itself")

    def beats(self, other: "Header") -> bool:
        """Whether `other`, of the same customer, must be deleted or refused."""
        if self.change is Change.ERASURE:
            return other.change is not Change.ERASURE and self.subject not in other.after
        return other.change is Change.ENROLMENT and other.subject in self.replaces


class Content(Struct, frozen=True, array_like=True):
    header: Header
    sealed: bytes


class _Encoded(Struct, frozen=True, array_like=True):
    content: bytes


class Opened(Struct, frozen=True):
    """A record whose signature was checked. Its body is still sealed."""

    id: bytes
    content: Content
    author: x509.Certificate


def record_id(content: bytes) -> bytes:
    """It does not depend on the signature, so a till with new credentials can sign again."""
    return hashlib.sha256(content).digest()[:16]


def sign_record(group: str, content: bytes, author: Identity) -> bytes:
    return sign(_context(group), _Encoded(content), author.key, author.certificate)


def open_record(group: str, record: bytes, authority: x509.Certificate) -> Opened:
    """No date is checked, nor revocation: a record outlasts its author's certificate."""
    if len(record) > MAX_RECORD_BYTES:
        raise ProtocolError("a record is too large")
    author = _author(decode(record, Envelope).signer, authority)
    content = decode(open_from_till(_context(group), record, author), _Encoded).content
    return Opened(record_id(content), decode(content, Content), author)


def content_of(record: bytes) -> Content:
    """Of a record that was checked before."""
    return decode(decode(decode(record, Envelope).body, _Encoded).content, Content)


@lru_cache(maxsize=2048)
def _author(der: bytes, authority: x509.Certificate) -> x509.Certificate:
    try:
        author = x509.load_der_x509_certificate(der)
    except (ValueError, x509.InvalidVersion):
        raise ProtocolError("a record does not say who made it") from None
    if not issued_by(author, authority):
        raise ProtocolError("a record was made outside this fleet")
    return author


def _context(group: str) -> str:
    """In the place of a topic. No topic has a space."""
    return f"record of {group}"
