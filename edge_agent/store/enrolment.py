"""One customer's references of one modality, as the store describes them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import msgspec
from msgspec import Struct

from edge_agent.guards.tries import Tries
from edge_agent.signatures.kinds import Kind, Modality, shared_kind
from edge_agent.signatures.signature import Signature
from edge_agent.store.cipher import Cipher

TEMPLATE_VERSION = 2
"""Raise it when a template's content changes. Stored ones are then made again."""


class Origin(StrEnum):
    """Of an enrolment that the till's group does not have yet."""

    HERE = "here"
    """Made at this till, in the knowledge of all that it had heard from the group."""
    BROUGHT = "brought"
    """From before the till joined, or from a backup or a transfer."""


class Record(Struct, frozen=True):
    """The part that is encrypted."""

    customer: str
    kind: Kind
    references: int
    enrolled_at: float
    """Seconds since the epoch, by the till's clock."""
    consent: str
    """How they agreed to verification."""
    handle: str
    """Stands for them in the audit log."""
    warnings: list[str]
    learned: int = 0
    learned_at: float | None = None
    from_visits: int = 0
    """The pen references that a signature card has gathered."""
    doubt: str | None = None
    """Why pictures may hold print, or empty if they do not. None until this till has looked."""

    def with_rhythm_of(self, references: Iterable[Signature]) -> "Record":
        """Stores and archives of version 1 call every capture without time a shape."""
        if self.kind is not Kind.SHAPE:
            return self
        kinds = {reference.kind for reference in references}
        return msgspec.structs.replace(self, kind=shared_kind(kinds or [self.kind]))

    def sealed(self, owner: bytes, cipher: Cipher) -> bytes:
        return cipher.seal(msgspec.msgpack.encode(self), owner, "record")


@dataclass(frozen=True)
class Enrolment:
    """The last four fields are the customer's, and the same for both modalities."""

    number: int
    owner: bytes
    """Stands for the customer in the database."""
    record: Record
    subjects: tuple[str, ...]
    """What the group calls it. Several if it was merged from several."""
    unshared: Origin | None
    allows_training: bool
    used_at: float | None
    """Their last visit, or None if the clock was wrong at the time."""
    tries: Tries
    disputed: bool
    """Another enrolment claims the same id."""

    @property
    def modality(self) -> Modality:
        return self.record.kind.modality

    def no_earlier(self, now: float) -> float:
        """What happens now comes after their last visit, whatever the clock says."""
        return max(now, self.used_at or 0)

    def label(self, model: str) -> str:
        """Tells a current template from one of another release, or of other references."""
        return f"{TEMPLATE_VERSION}/{model}/{self.record.learned}/{self.record.learned_at}"
