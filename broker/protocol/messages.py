"""The messages. They say how things stand, not what changed, so any may be lost or repeated."""

from enum import StrEnum
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from broker.protocol.operations import Counts, FleetPolicy, Total, Version
from broker.support.errors import ProtocolError

REVISION = 2
"""Of the protocol. A till on revision 1 knows no groups, no surveys and no second model."""
CHUNK_BYTES = 48 * 1024
"""Any broker takes a chunk of this size."""
LARGE_CHUNK_BYTES = 120 * 1024
HASH_BYTES = 16
WINDOW = 8
"""The most chunks that a receiver asks for at once."""
MAX_BLOB_BYTES = 64 * 2**20
WILL = 2**40
"""The sequence number of a last will: after all else on its connection."""

Token = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**62)]


class Blob(Struct, frozen=True):
    """Describes bytes that can be fetched in chunks."""

    digest: Digest
    size: Annotated[int, Meta(gt=0, le=MAX_BLOB_BYTES)]
    hashes: bytes
    """The first `HASH_BYTES` of each chunk's SHA-256, end to end."""
    chunk_bytes: Annotated[int, Meta(ge=CHUNK_BYTES, le=LARGE_CHUNK_BYTES)] = CHUNK_BYTES

    def __post_init__(self) -> None:
        if len(self.hashes) != self.chunks * HASH_BYTES:
            raise ValueError("the number of hashes does not fit the size")

    @property
    def chunks(self) -> int:
        return -(-self.size // self.chunk_bytes)


class Want(Struct, frozen=True):
    digest: Digest
    chunks: Annotated[list[Count], Meta(max_length=WINDOW)]


class Training(Struct, frozen=True):
    """How a till trains in a round."""

    epochs: Annotated[int, Meta(ge=1, le=100)] = 1
    batch_size: Annotated[int, Meta(ge=1, le=1024)] = 1
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 1e-3
    proximal: Annotated[float, Meta(ge=0, le=1e3)] = 0.0
    """FedProx's mu."""
    max_norm: Annotated[float, Meta(gt=0, le=1e6)] = 2.0
    max_count: Annotated[int, Meta(ge=1, le=1_000_000)] = 1000
    quantised: bool = True
    """Send 4 bits a weight, not 32."""


class Change(Struct, frozen=True):
    """A smaller way to a round's model, for a till that holds the model with the digest `base`."""

    base: Digest
    blob: Blob


class Round(Struct, frozen=True):
    id: Token
    number: Count
    model: Blob
    training: Training
    key: Annotated[bytes, Meta(min_length=32, max_length=32)]
    """The X25519 key, made for this round, that answers are encrypted to."""
    survey: tuple[str, ...] = ()
    """If any, the kinds of capture on which the till is to measure the model, not train it."""
    change: Change | None = None


class Grant(Struct, frozen=True):
    """A release that a till should run. Numbers only rise."""

    number: Count
    release: Blob


class Offer(Struct, frozen=True):
    """A till's answer to a round: an update or a report to fetch, or None if it sits out."""

    round: Token
    update: Blob | None


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    DECLINED = "declined"
    LATE = "late"
    OVERSIZE = "oversize"
    UNREADABLE = "unreadable"
    MISSHAPEN = "misshapen"
    NOT_FINITE = "not-finite"
    OVER_NORM = "over-norm"


class Confirmation(Struct, frozen=True):
    round: Token
    outcome: Outcome


class Problem(StrEnum):
    """Fixed words, since free text could carry something about a customer."""

    RELEASE_REFUSED = "release-refused"
    TRAINING_FAILED = "training-failed"


class Standing(Struct, frozen=True, kw_only=True):
    """How a till stands with one model."""

    ready: bool = False
    """It has enough people to train on."""
    drilled: bool = False
    """They include drill writers, and so real forgeries."""
    measures: bool = False
    """It has enough held-out writers to answer a survey."""
    release: Count = 0
    """The highest release number that it has taken."""
    release_digest: Digest | None = None
    offer: Offer | None = None
    problem: Problem | None = None
    counts: Counts | None = None


class Status(Standing, frozen=True):
    """From a till: on connecting, on every change, as a heartbeat, and as its last will.

    What it inherits is about the fleet's first model, the one that the credentials name.
    """

    instance: Token
    """New with each start of the agent."""
    connection: Count
    sequence: Count
    certificate: Annotated[str, Meta(max_length=64)] = ""
    """The serial number of its certificate, in hexadecimal."""
    heartbeat: Annotated[float, Meta(gt=0, le=3600)] = 30.0
    revision: Count = 1
    """The `REVISION` that it speaks."""
    second: Standing | None = None
    """About the model of the other modality, if it takes that from this fleet too."""
    version: Version = ""
    policy: Total = 0
    """The serial of the one that it holds."""
    open_reviews: Total = 0

    @property
    def online(self) -> bool:
        return self.sequence != WILL

    @property
    def any_problem(self) -> Problem | None:
        return self.problem or (self.second.problem if self.second else None)

    @property
    def needs_upgrade(self) -> bool:
        return self.revision < REVISION


class Assignment(Struct, frozen=True, kw_only=True):
    """What a till should do about one model."""

    grant: Grant | None = None
    """None from a hub that has no such model."""
    round: Round | None = None
    confirmation: Confirmation | None = msgspec.field(default=None, name="receipt")


class Orders(Assignment, frozen=True):
    """From the coordinator: in answer to every status, and on every change."""

    instance: Token
    rank: tuple[Count, Count, Count]
    """The connection and sequence of the status it answers, and a counter. Higher is newer."""
    certificate: str | None = None
    """A renewed certificate for the till's key, in PEM."""
    second: Assignment | None = None
    policy: FleetPolicy | None = None


T = TypeVar("T")


def encode(message: Struct) -> bytes:
    return msgspec.msgpack.encode(message)


def decode(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise ProtocolError(f"a malformed {kind.__name__.lower()} message: {error}") from error
