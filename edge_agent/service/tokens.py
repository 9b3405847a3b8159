"""Who may call the service. Each token is an owner-only file: tokens/ROLE/NAME in the home."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from broker.protocol.credentials import check_name
from broker.support.files import write_atomically
from edge_agent.errors import TillsignError

MIN_LENGTH = 24
REREAD_SECONDS = 1.0


class Rank(StrEnum):
    MONITOR = "monitor"
    """Prometheus, which reads the counts and nothing else."""
    SCREEN = "screen"
    """The customer's screen, which shows a payment and takes the signature for it."""
    CHECKOUT = "checkout"
    REVIEWER = "reviewer"
    MANAGER = "manager"


@dataclass(frozen=True)
class Caller:
    rank: Rank
    name: str
    device: "Caller | None" = None
    """For a member of staff: the token of the device at which they signed in."""

    def __str__(self) -> str:
        return f"{self.rank}/{self.name}" + (f" at {self.device}" if self.device else "")


class Tokens:
    def __init__(self, home: Path):
        self.folder = home / "tokens"
        self._callers: dict[bytes, Caller] = {}
        self._read_at = -REREAD_SECONDS

    def issue(self, caller: Caller) -> str:
        """The caller's token, which is made if there is none."""
        if not (path := self._path(caller)).exists():
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(path, secrets.token_hex(24).encode() + b"\n", private=True)
        return path.read_text().strip()

    def revoke(self, caller: Caller) -> None:
        if not self.has(caller):
            raise TillsignError(f"there is no {caller.rank} token called {caller.name}")
        self._path(caller).unlink()

    def has(self, caller: Caller) -> bool:
        return self._path(caller).exists()

    def caller(self, digest: bytes) -> Caller | None:
        # Sooner for an unknown token, which may have been made a moment ago.
        known = digest in self._callers
        if time.monotonic() - self._read_at >= REREAD_SECONDS / (1 if known else 50):
            self._callers = {
                digest_of(secret): Caller(rank, path.name)
                for rank in Rank
                for path in (self.folder / rank).glob("[!.]*")
                if len(secret := path.read_bytes().strip()) >= MIN_LENGTH
            }
            self._read_at = time.monotonic()
        return self._callers.get(digest)

    def _path(self, caller: Caller) -> Path:
        return self.folder / caller.rank / check_name(caller.name)


def digest_of(secret: bytes) -> bytes:
    """Looking up a hash takes no time that depends on how much of a guess is right."""
    return hashlib.sha256(secret).digest()
