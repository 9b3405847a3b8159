"""An update on the wire: named tensors, encrypted to the round's key with HPKE."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import safetensors.numpy
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from msgspec import Meta, Struct

from broker.protocol.messages import Round, T, decode, encode
from broker.protocol.quantisation import Quantised, Tensor, quantise
from broker.support.errors import ProtocolError

Tensors = dict[str, Tensor]

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


@dataclass(frozen=True)
class Update:
    delta: Tensors
    """The trained weights, less the round's."""
    count: int
    """The signatures that it was trained on."""

    @cached_property
    def norm(self) -> float:
        """Infinite where a square overflows."""
        return math.sqrt(sum(float(np.vdot(tensor, tensor)) for tensor in self.delta.values()))

    def within(self, norm: float) -> "Update":
        """The same direction, no longer than `norm`."""
        if self.norm <= norm:
            return self
        scale = norm / self.norm
        return Update({name: scale * tensor for name, tensor in self.delta.items()}, self.count)


class Encoded(Struct):
    delta: bytes
    """The tensors that go as they are, in safetensors."""
    count: Annotated[int, Meta(ge=1)]
    quantised: dict[str, Quantised] = {}

    def decoded(self) -> Update:
        try:
            exact = safetensors.numpy.load(self.delta)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ProtocolError(f"an update is not in safetensors: {error}") from error
        return Update(exact | {name: q.values() for name, q in self.quantised.items()}, self.count)


def encode_update(update: Update) -> Encoded:
    return Encoded(safetensors.numpy.save(update.delta), update.count)


def quantise_update(update: Update, max_norm: float) -> tuple[Encoded, Update]:
    """What to send, no longer than `max_norm`, and what that decodes to.

    Vectors stay exact: they are small, and a rounded running variance could fall below zero.
    """
    quantised = {name: quantise(t) for name, t in update.delta.items() if t.ndim > 1}
    rounded = Update(update.delta | {n: q.values() for n, q in quantised.items()}, update.count)
    if rounded.norm > max_norm:
        quantised = {name: q.times(max_norm / rounded.norm) for name, q in quantised.items()}
        rounded = rounded.within(max_norm)
    exact = {name: tensor for name, tensor in rounded.delta.items() if name not in quantised}
    return Encoded(safetensors.numpy.save(exact), update.count, quantised), rounded


def new_round_key() -> bytes:
    return X25519PrivateKey.generate().private_bytes_raw()


def public_part(key: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(key).public_key().public_bytes_raw()


def seal_answer(answer: Struct, round: Round, till: str) -> bytes:
    """An update, or a survey's report."""
    key = X25519PublicKey.from_public_bytes(round.key)
    return _SUITE.encrypt(encode(answer), key, _context(round.id, till))


def open_answer(sealed: bytes, key: bytes, round_id: str, till: str, kind: type[T]) -> T:
    private = X25519PrivateKey.from_private_bytes(key)
    try:
        return decode(_SUITE.decrypt(sealed, private, _context(round_id, till)), kind)
    except (InvalidTag, ValueError) as error:
        raise ProtocolError("an answer was not encrypted for this round and till") from error


def _context(round_id: str, till: str) -> bytes:
    """Binds the ciphertext, so that no one can hand in another's update or an old one."""
    return f"tillsign update {round_id} {till}".encode()
