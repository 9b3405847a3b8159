"""Where the store's key is kept. On Windows, its file opens on that machine alone (DPAPI)."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from broker.support.files import write_atomically
from edge_agent.errors import MissingKeyError, StoreError

if sys.platform == "win32":
    from broker.support import windows

KEY_BYTES = 32
KEY_VARIABLE = "TILLSIGN_KEY"
_PROTECTED = "dpapi:"


def find_key(path: Path, *, may_create: bool) -> bytes:
    """The operator's key from the environment, or else the one in `path`."""
    if supplied := os.environ.get(KEY_VARIABLE):
        return from_hex(supplied, KEY_VARIABLE)
    if not path.exists():
        if not may_create:
            raise MissingKeyError(
                f"the store's key {path} is missing: put it back, or set {KEY_VARIABLE}"
            )
        write_key(path, os.urandom(KEY_BYTES))
    return read_key(path)


def write_key(path: Path, key: bytes) -> None:
    text = key.hex()
    if sys.platform == "win32":
        text = _PROTECTED + windows.protect(key).hex()
    write_atomically(path, f"{text}\n".encode(), private=True)


def read_key(path: Path) -> bytes:
    text = path.read_text("ascii", "replace")
    held = from_hex(text.removeprefix(_PROTECTED), str(path))
    if not text.startswith(_PROTECTED):
        if sys.platform == "win32":
            with suppress(OSError):  # a backup must work from a read-only home
                write_key(path, held)
        return held
    if sys.platform == "win32" and (key := windows.unprotect(held)):
        return key
    raise MissingKeyError(
        f"the store's key {path} opens only on the Windows machine that made it: "
        "move customers with backup and restore"
    )


def from_hex(text: str, source: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise StoreError(f"{source} must hold {2 * KEY_BYTES} hexadecimal digits") from None
