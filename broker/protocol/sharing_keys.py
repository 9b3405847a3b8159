"""An admission: the authority's word on which group a till is in, with that group's keys.

The hub passes it on, and can neither open nor forge it.
"""

from typing import Annotated

from cryptography import x509
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec import Meta, Struct

from broker.protocol.credentials import NAME_PATTERN, Identity
from broker.protocol.messages import Count, Token, decode, encode
from broker.protocol.signing import open_from_till, sign
from broker.support.errors import ProtocolError

Key = Annotated[bytes, Meta(min_length=32, max_length=32)]

_SUITE = hpke.Suite(hpke.KEM.P256, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


class Keys(Struct, frozen=True):
    naming: Key
    """Hashes customers' ids. It never changes, so that an erasure finds every older record."""
    sealing: Annotated[dict[Token, Key], Meta(min_length=1)]
    """Oldest first. New records are sealed with the last."""


class Group(Struct, frozen=True):
    id: Token
    name: Annotated[str, Meta(pattern=NAME_PATTERN)]


class Admission(Struct, frozen=True):
    number: Count
    """It rises with each admission of a till, which takes no lower one."""
    group: Group | None = None
    """None for a till that has left its group."""
    wrapped: bytes = b""
    """The group's `Keys`, which only this till can open."""
    former: list[Token] = []
    """The groups that it was moved out of. It may still hand in what it owes them."""
    keep: bool = False
    """Whether it keeps the customers of the group that it leaves, as its own."""


def wrap_keys(keys: Keys, group: Group, till: x509.Certificate) -> bytes:
    public = till.public_key()
    if not isinstance(public, ec.EllipticCurvePublicKey):
        raise ProtocolError("the certificate is not a till's")
    return _SUITE.encrypt(encode(keys), public, _context(group))


def unwrap_keys(wrapped: bytes, group: Group, till: Identity) -> Keys:
    try:
        return decode(_SUITE.decrypt(wrapped, till.key, _context(group)), Keys)
    except (InvalidTag, ValueError) as error:
        raise ProtocolError("the group's keys were wrapped for other credentials") from error


def sign_admission(admission: Admission, till: str, authority: Identity) -> bytes:
    return sign(f"admission of {till}", admission, authority.key)


def open_admission(signed: bytes, till: str, authority: x509.Certificate) -> Admission:
    return decode(open_from_till(f"admission of {till}", signed, authority), Admission)


def _context(group: Group) -> bytes:
    return f"tillsign group {group.id}".encode()
