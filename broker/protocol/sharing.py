"""The messages by which a till and the hub exchange a group's records.

The till asks with `Sync`, and the hub answers with a `Page`. Either may be lost, and the till then
asks again. The hub numbers the records of a group as they come: that is their sequence.
"""

import hashlib
import struct
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from broker.protocol.messages import CHUNK_BYTES, Count, Token
from broker.protocol.sharing_records import MAX_RECORD_BYTES

CHANNEL = "sharing"
PAGE_BYTES = 8 * CHUNK_BYTES
"""A message takes no further record once it has this much."""
MAX_RECORDS = 1000
MAX_MARKS = 32

_PIECE = struct.Struct(">8sHH")  # the start of the message's digest, the index, and how many
_MAX_PIECES = (MAX_RECORD_BYTES + 2 * PAGE_BYTES) // CHUNK_BYTES


class Mark(Struct, frozen=True, array_like=True):
    """A point in the hub's history."""

    run: Token
    """New with each start of the hub."""
    sequence: Count


class Cursor(Struct, frozen=True, array_like=True):
    """A till has applied every record up to these sequences. Erasures run ahead."""

    erasures: Count = 0
    others: Count = 0


class Entry(Struct, frozen=True, array_like=True):
    record: bytes
    stamp: Annotated[bytes, Meta(max_length=16)] = b""
    """The hub's proof to itself that it once took this record. Empty on a new one."""
    sequence: Count = 0


class Sync(Struct, frozen=True):
    request: Token
    admission: Count = 0
    """The number of the one that the till has acted on."""
    group: Token | None = None
    marks: Annotated[list[Mark], Meta(max_length=MAX_MARKS)] = []
    """The last that it heard of each of the hub's runs, oldest first."""
    cursor: Cursor = Cursor()
    entries: Annotated[list[Entry], Meta(max_length=MAX_RECORDS)] = []
    waiting: Count = 0
    """How many of its records the hub has held back, or would."""


class Fate(StrEnum):
    KEPT = "kept"
    """It is on the hub's disk, or a record that beats it is."""
    HELD = "held"
    """It waits for the operator. The till keeps it."""
    REFUSED = "refused"


class Page(Struct, frozen=True, tag="page"):
    request: Token
    now: float
    """By the hub's clock. It only dates visits, and orders nothing."""
    admission: bytes = b""
    """The till's newest, if it has not acted on that one."""
    head: Mark | None = None
    """The group's last sequence. None if the hub does not take the till's word for its group."""
    rewind: Count | None = None
    """The hub has lost what the till knows to have come after this sequence."""
    fates: list[Fate] = []
    """Of the request's first entries. The till sends the rest again."""
    entries: list[Entry] = []
    cursor: Cursor = Cursor()
    """The till's, once it has applied the entries."""
    behind: Count = 0
    """The records that lie beyond that cursor."""
    holding: bool = False
    """The hub holds back this till's erasures and replacements."""
    allowance: Count = 0
    """How many more of those it would take from this till today."""


class Nudge(Struct, frozen=True, tag="nudge"):
    """There is something new: ask."""


def pieces(message: bytes) -> list[bytes]:
    """A signed message, cut so that any broker carries it."""
    digest, starts = hashlib.sha256(message).digest(), range(0, len(message), CHUNK_BYTES)
    return [
        _PIECE.pack(digest, index, len(starts)) + message[at : at + CHUNK_BYTES]
        for index, at in enumerate(starts)
    ]


class Assembly:
    """Joins one sender's pieces, in any order. A new long message displaces an unfinished one."""

    def __init__(self) -> None:
        self._of: tuple[bytes, int] | None = None
        self._parts: dict[int, bytes] = {}

    def take(self, piece: bytes) -> bytes | None:
        """The message, if this completes it. Its signature is still to be checked."""
        if not _PIECE.size < len(piece) <= _PIECE.size + CHUNK_BYTES:
            return None
        (digest, index, count), part = _PIECE.unpack_from(piece), piece[_PIECE.size :]
        if not index < count <= _MAX_PIECES:
            return None
        if count == 1:
            return part
        if self._of != (digest, count):
            self._of, self._parts = (digest, count), {}
        self._parts[index] = part
        if len(self._parts) < count:
            return None
        parts, self._parts = self._parts, {}
        return b"".join(parts[at] for at in range(count))
