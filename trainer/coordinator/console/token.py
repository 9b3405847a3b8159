"""The console's token: an owner-only file in the state folder."""

import secrets
from pathlib import Path

from broker.support.files import write_atomically
from edge_agent.service.tokens import MIN_LENGTH


class Token:
    def __init__(self, state: Path):
        self.path = state / "console.token"

    def issue(self, renew: bool = False) -> str:
        if renew or not self._secret():
            write_atomically(self.path, secrets.token_hex(24).encode() + b"\n", private=True)
        return self._secret().decode()

    def admits(self, offered: str) -> bool:
        """It reads the file each time, so that a renewal counts at once."""
        return bool(secret := self._secret()) and secrets.compare_digest(secret, offered.encode())

    def _secret(self) -> bytes:
        secret = self.path.read_bytes().strip() if self.path.exists() else b""
        return secret if len(secret) >= MIN_LENGTH else b""
