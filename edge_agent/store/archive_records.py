"""What a backup or a transfer holds. Only a backup has the audit log, receipts and drills."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from edge_agent.guards.tries import Tries
from edge_agent.store.archive import read_archive
from edge_agent.store.audit import Entry
from edge_agent.store.captures import Role
from edge_agent.store.drills import DrillCapture, DrillWriter
from edge_agent.store.enrolment import Record
from edge_agent.store.erasures import Erasure
from edge_agent.store.receipt import Personal, Signed
from edge_agent.store.traces import Seen

REFERENCES = (Role.REFERENCE, Role.LEARNED, Role.VISIT)
SAMPLES = (Role.GENUINE, Role.FORGED)
BACKED_UP = (*REFERENCES, *SAMPLES, Role.UNCLEANED)


class Head(Struct, tag="head"):
    made_at: float
    transfer: bool
    erasures: list[Erasure]
    """Those that its customers came after."""
    retention: bytes | None
    receipt_days: bytes | None = None
    receipt_key: bytes | None = None


class Logged(Struct, tag="audit"):
    entry: Entry


class Dossier(Struct, tag="customer"):
    """One enrolment."""

    record: Record
    allows_training: bool
    used_at: float | None
    tries: Tries
    captures: list[tuple[Role, bytes]]
    traces: list[tuple[Seen, bytes]]
    subjects: tuple[str, ...] = ()
    disputed: bool = False


class Receipted(Struct, tag="receipt"):
    signed: Signed
    personal: Personal | None
    made_at: float | None


class Drilling(Struct, tag="drills"):
    writers: list[DrillWriter]


class DrillCaptures(Struct, tag="drill captures"):
    writer: DrillWriter
    captures: list[tuple[DrillCapture, bytes]]


Archived = Head | Logged | Dossier | Receipted | Drilling | DrillCaptures
_RECORDS: msgspec.msgpack.Decoder[Archived] = msgspec.msgpack.Decoder(Archived)


def read_records(path: Path, passphrase: str) -> Iterator[Archived]:
    return map(_RECORDS.decode, read_archive(path, passphrase))
