"""A reproduction's folder. Each finished part is kept there, so that the command resumes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from tqdm import tqdm

from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from broker.support.parallel import mapped
from trainer.corpus.writers import Writer, hashes_of

T = TypeVar("T")


class Budget(StrEnum):
    QUICK = "quick"
    DEFAULT = "default"
    FULL = "full"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    jobs: int

    def claim(self, plan: msgspec.Struct, writers: Sequence[Writer]) -> None:
        """Refuse to mix the parts of two budgets, corpora or versions of the code."""
        path = self.folder / "plan.json"
        ours = msgspec.json.encode([plan, sorted(hashes_of(writers))])
        if path.exists() and path.read_bytes() != ours:
            raise TillsignError(
                f"{self.folder} holds a run with another paper, budget or corpus; "
                "choose another folder"
            )
        stamp, code = self.folder / "code.sha256", _code_digest()
        if stamp.exists() and stamp.read_bytes() != code:
            raise TillsignError(
                f"{self.folder} holds figures from another version of the code; choose another "
                f"folder, or delete {stamp.name} there if the change cannot affect them"
            )
        write_atomically(path, ours)
        write_atomically(stamp, code)

    def kept(self, name: str, kind: type[T], make: Callable[[], T]) -> T:
        if not (path := self.folder / "parts" / f"{name}.json").exists():
            write_atomically(path, msgspec.json.encode(make()))
        try:
            return msgspec.json.decode(path.read_bytes(), type=kind)
        except msgspec.DecodeError as error:
            raise TillsignError(f"{path} is damaged; delete it to redo that part") from error

    def each(self, function: Callable[[Any], T], items: Sequence[Any], what: str) -> list[T]:
        """In order, with `jobs` processes at once."""
        return list(
            tqdm(mapped(function, items, self.jobs, spawn=True), what, len(items), disable=None)
        )


def _code_digest() -> bytes:
    root = Path(__file__).parents[2]
    files = (f for name in ("broker", "edge_agent", "trainer") for f in (root / name).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest().encode()
