"""A file of records, encrypted with a passphrase, and read and written a record at a time."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from broker.support.files import writing_atomically
from edge_agent.errors import StoreError

MAGIC = b"tillsign archive 2\n"
READABLE = (b"tillsign archive 1\n", MAGIC)
MIN_PASSPHRASE = 12
MAX_RECORD = 512 * 2**20
_SALT_BYTES = 16


def write_archive(path: Path, passphrase: str, records: Iterable[bytes]) -> None:
    """Records are numbered by their nonce, and an empty one ends the file."""
    if len(passphrase) < MIN_PASSPHRASE:
        raise StoreError(f"the passphrase needs at least {MIN_PASSPHRASE} characters")
    if path.exists():
        raise StoreError(f"{path} exists already")
    cipher = _cipher(passphrase, salt := os.urandom(_SALT_BYTES))
    with writing_atomically(path, private=True) as file:
        file.write(MAGIC + salt)
        for number, record in enumerate(chain(records, [b""])):
            sealed = cipher.encrypt(number.to_bytes(12), record, MAGIC)
            file.write(len(sealed).to_bytes(4) + sealed)


def read_archive(path: Path, passphrase: str) -> Iterator[bytes]:
    try:
        with open(path, "rb") as file:
            if (magic := file.read(len(MAGIC))) not in READABLE:
                raise StoreError(f"{path} is not a backup or transfer that this tillsign reads")
            cipher = _cipher(passphrase, file.read(_SALT_BYTES))
            for number in count():
                sealed = file.read(min(int.from_bytes(file.read(4)), MAX_RECORD))
                if not (record := cipher.decrypt(number.to_bytes(12), sealed, magic)):
                    return
                yield record
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error
    except InvalidTag:
        cause = "the file is damaged or cut short" if number else "the passphrase is wrong"
        raise StoreError(f"{path}: {cause}") from None


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, 32, n=2**16, r=8, p=2).derive(os.fsencode(passphrase)))
