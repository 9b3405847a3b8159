"""Files that survive a crash: each is there whole, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from broker.support.errors import TillsignError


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
    """Hold a lock that ends with the process."""
    from filelock import FileLock, Timeout  # a payment takes no such lock, and need not load it

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(path).acquire(timeout=1)
    except Timeout as error:
        raise TillsignError(f"another {holder} is using {path.parent}") from error
    with held:
        yield
