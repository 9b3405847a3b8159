"""Volunteers' signatures and imitations, kept as a plain corpus for a model of one's own."""

import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from broker.protocol.credentials import check_name
from broker.support.files import write_atomically
from edge_agent.capture.read import read_signature
from edge_agent.errors import CaptureError, ConflictError, NotEnrolledError
from edge_agent.service.failures import Code, Refusal
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature

GENUINE, FORGED = "genuine", "forged"


@dataclass
class Counts:
    writer: str
    genuine: int
    forged: int


class Collection:
    def __init__(self, folder: Path):
        self._folder = folder

    def counts(self, writer: str) -> Counts:
        return Counts(writer, *(len(self._files(writer, role)) for role in (GENUINE, FORGED)))

    def writers(self) -> list[str]:
        return sorted({path.parent.parent.name for path in self._files("[!.]*", GENUINE)})

    def modality(self) -> Modality | None:
        """That of the first capture. Training draws every pen capture as a picture if one is."""
        for path in sorted(self._files("[!.]*", GENUINE), key=lambda path: path.name):
            with suppress(CaptureError):
                return read_signature(path).kind.modality
        return None

    def latest(self, writer: str) -> Path:
        if not (genuine := self._files(check_name(writer), GENUINE)):
            raise NotEnrolledError(f"{writer} has not signed yet")
        return genuine[-1]

    def keep(self, writer: str, forged: bool, data: bytes, signature: Signature) -> str:
        """Returns the capture's name. The same bytes again make no second file."""
        role = FORGED if forged else GENUINE
        with self._lock():
            if (modality := self.modality()) not in (None, signature.kind.modality):
                why = f"this collection holds {modality} captures, and takes no others"
                raise Refusal(409, Code.WRONG_MODALITY, why)
            if forged:
                self.latest(writer)  # an imitation needs an original
            for path in self._files(check_name(writer), role):
                if path.stat().st_size == len(data) and path.read_bytes() == data:
                    return path.name
            path = self._folder / writer / role / f"{time.time_ns()}.{signature.format}"
            write_atomically(path, data, private=True)
            return path.name

    def undo(self, writer: str, capture: str) -> None:
        """One that is gone already is no error."""
        with self._lock():
            genuine, forged = (self._files(check_name(writer), r) for r in (GENUINE, FORGED))
            for path in (path for path in genuine + forged if path.name == capture):
                if forged and genuine == [path]:
                    raise ConflictError(f"it is the only signature of {writer}, who was imitated")
                path.unlink()
                with suppress(OSError):  # an empty folder would read as a writer
                    path.parent.rmdir()
                    path.parent.parent.rmdir()

    def _files(self, writers: str, role: str) -> list[Path]:
        return sorted(self._folder.glob(f"{writers}/{role}/[!.]*"))

    def _lock(self) -> AbstractContextManager[object]:
        return FileLock(self._folder / ".lock")
