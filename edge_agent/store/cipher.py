"""Encryption that binds each record to its customer."""

import hmac
import os
from contextlib import suppress
from itertools import product

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from edge_agent.errors import DamagedError, StoreError
from edge_agent.store.key_file import KEY_BYTES as KEY_BYTES

_NONCE_BYTES = 12
_SHORT = 1024  # bytes


class Cipher:
    def __init__(self, key: bytes):
        if len(key) != KEY_BYTES:
            raise StoreError(f"the store's key must be {KEY_BYTES} bytes long")
        self._aes = AESGCM(hmac.digest(key, b"records", "sha256"))
        self._naming = hmac.new(hmac.digest(key, b"names", "sha256"), digestmod="sha256")
        self.check = hmac.digest(key, b"check", "sha256")
        """Tells a wrong key from a damaged record."""

    def pseudonym(self, customer: str) -> bytes:
        """What stands for a customer id in the database, which never holds one in the clear."""
        keyed = self._naming.copy()  # far quicker than keying anew
        keyed.update(customer.encode())
        return keyed.digest()

    def seal(self, data: bytes, owner: bytes, purpose: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, data, owner + purpose.encode())

    def open(self, sealed: bytes, owner: bytes, purpose: str) -> bytes:
        nonce, body = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return self._aes.decrypt(nonce, body, owner + purpose.encode())
        except (InvalidTag, ValueError) as error:
            why = "a record in the store is damaged, or was tampered with"
            raise DamagedError(why, owner) from error

    def recover(self, sealed: bytes, owner: bytes, purpose: str) -> bytes:
        """`open` for a short record in which one byte may be wrong. The tag knows the right one."""
        with suppress(DamagedError):
            return self.open(sealed, owner, purpose)
        for at, byte in product(range(min(len(sealed), _SHORT)), range(256)):
            with suppress(DamagedError):
                return self.open(sealed[:at] + bytes([byte]) + sealed[at + 1 :], owner, purpose)
        return self.open(sealed, owner, purpose)
