"""Files that survive a crash: each is there whole, or not at all."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from broker.errors import TillsignError


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    with writing_atomically(path, private=private) as file:
        file.write(data)


@contextmanager
def writing_atomically(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Replace `path`, and sync it to disk. Only its owner can read a private file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not private:
            os.chmod(draft, 0o644)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":  # Windows cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def exclusive(path: Path, holder: str) -> Iterator[None]:
    """Hold a lock that ends with the process. SQLite's is the one that every system has."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as connection:
        try:
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise TillsignError(f"another {holder} is using {path.parent}") from error
        yield
