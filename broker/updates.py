"""An update on the wire: named tensors in safetensors, encrypted to the round's key with HPKE."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from msgspec import Meta, Struct
from numpy.typing import NDArray

from broker.errors import ProtocolError
from broker.messages import Round, decode, encode

Tensors = dict[str, NDArray[np.floating[Any]]]

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


@dataclass(frozen=True)
class Update:
    delta: Tensors
    """The trained weights, less the round's."""
    count: int
    """The signatures that it was trained on."""

    @property
    def norm(self) -> float:
        return float(
            np.sqrt(sum(np.square(t, dtype=np.float64).sum() for t in self.delta.values()))
        )

    def within(self, norm: float) -> "Update":
        """The same direction, no longer than `norm`."""
        scale = norm / max(self.norm, norm)
        return Update({name: scale * tensor for name, tensor in self.delta.items()}, self.count)


class _Body(Struct):
    delta: bytes
    count: Annotated[int, Meta(ge=1)]


def dump_update(update: Update) -> bytes:
    return encode(_Body(safetensors.numpy.save(update.delta), update.count))


def load_update(data: bytes) -> Update:
    body = decode(data, _Body)
    try:
        return Update(safetensors.numpy.load(body.delta), body.count)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ProtocolError(f"an update is not in safetensors: {error}") from error


def new_round_key() -> bytes:
    return X25519PrivateKey.generate().private_bytes_raw()


def public_part(key: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(key).public_key().public_bytes_raw()


def seal_update(update: Update, round: Round, device: str) -> bytes:
    key = X25519PublicKey.from_public_bytes(round.key)
    return _SUITE.encrypt(dump_update(update), key, _context(round.id, device))


def open_update(sealed: bytes, key: bytes, round_id: str, device: str) -> Update:
    private = X25519PrivateKey.from_private_bytes(key)
    try:
        return load_update(_SUITE.decrypt(sealed, private, _context(round_id, device)))
    except (InvalidTag, ValueError) as error:
        raise ProtocolError("an update was not encrypted for this round and device") from error


def _context(round_id: str, device: str) -> bytes:
    """Binds the ciphertext, so that no one can hand in another's update or an old one."""
    return f"tillsign update {round_id} {device}".encode()
