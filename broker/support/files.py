"""Files that survive a crash: each is there whole, or not at all."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from broker.support.errors import TillsignError

if sys.platform == "win32":
    from broker.support import windows

READER_SECONDS = 2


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
            if sys.platform == "win32" and private:  # a file's mode means nothing there
                windows.make_private(draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not private:
            os.chmod(draft, 0o644)
        _replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":  # Windows cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _replace(draft: str, path: Path) -> None:
    """Windows refuses while anyone reads `path`, as a worker or a virus scanner may."""
    deadline = time.monotonic() + READER_SECONDS * (os.name == "nt")
    while True:
        try:
            return os.replace(draft, path)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)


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
