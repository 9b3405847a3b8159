"""The sealed part of a record, which only the group's tills can read."""

import os
from typing import Annotated

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec import Meta, Struct
from msgspec.structs import replace

from broker.protocol.messages import Token, decode, encode
from broker.protocol.sharing_records import Change, Content, Header
from broker.support.errors import ProtocolError
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.signatures.kinds import Kind
from edge_agent.store.codec import is_packed
from edge_agent.store.enrolment import Record
from edge_agent.store.group import Group
from edge_agent.store.ids import normalised
from edge_agent.store.rivals import Version

_NONCE_BYTES = 12

Date = Annotated[float, Meta(ge=-1e10, le=2e11)]
Text = Annotated[str, Meta(max_length=400)]


class Erased(Struct, frozen=True):
    why: Text = ""


class Note(Struct, frozen=True):
    """Of a visit or a hold."""

    visited: Date | None = None
    """None if the till's clock was wrong."""
    trace: bytes = b""
    lifts: list[Token] = []
    """The subjects of the holds that this ends."""
    brought: bool = False


class Enrolled(Struct, frozen=True):
    customer: Text
    kind: Kind
    enrolled_at: Date
    consent: Text
    warnings: Annotated[list[Text], Meta(max_length=8)]
    captures: Annotated[list[bytes], Meta(min_length=1, max_length=MAX_REFERENCES)]
    """Packed. Reading them would halve the pace of a till that joins, so that waits for use."""
    beside: list[Token]
    note: Note

    def version(self, subject: str, till: str) -> Version:
        facts = self.kind, len(self.captures), self.enrolled_at, self.consent
        record = Record(normalised(self.customer), *facts, handle="", warnings=self.warnings)
        return Version(subject, till, record, self.captures, self.beside)


Body = Erased | Note | Enrolled


def seal(group: Group, header: Header, body: Body) -> Content:
    """With the group's newest key, whichever the header names."""
    header = replace(header, key=next(reversed(group.sealing)))
    nonce, cipher = os.urandom(_NONCE_BYTES), AESGCM(group.sealing[header.key])
    return Content(header, nonce + cipher.encrypt(nonce, encode(body), _bound_to(header)))


def unseal(group: Group, content: Content) -> Body:
    header, sealed = content.header, content.sealed
    try:
        cipher = AESGCM(group.sealing[header.key])
        data = cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], _bound_to(header))
    except (InvalidTag, KeyError, ValueError):
        raise ProtocolError("a record is not sealed with a key of this group") from None
    if header.change is Change.ENROLMENT:
        return _filed_rightly(decode(data, Enrolled), header, group)
    return decode(data, Erased) if header.change is Change.ERASURE else decode(data, Note)


def _filed_rightly(body: Enrolled, header: Header, group: Group) -> Enrolled:
    """Or it would pass the hub as a new customer, and replace another."""
    if group.alias(body.customer) != header.name:
        raise ProtocolError("an enrolment is filed under another customer")
    if not all(map(is_packed, body.captures)):
        raise ProtocolError("an enrolment's captures are not packed")
    return body


def _bound_to(header: Header) -> bytes:
    return msgspec.msgpack.encode(header, order="deterministic")
