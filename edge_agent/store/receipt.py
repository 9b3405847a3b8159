"""A till's signed statement of what it decided about one transaction."""

import hashlib
import hmac

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec import Struct

from edge_agent.release.calibration import Decision, Policy

_ALGORITHM = ec.ECDSA(hashes.SHA256())
_PURPOSE = b"tillsign receipt 1\0"


class StaffAnswer(Struct, frozen=True):
    genuine: bool
    time: float
    actor: str


class Receipt(Struct, frozen=True):
    serial: str
    """Random."""
    transaction: str
    time: float
    """Seconds since the epoch, by the till's clock."""
    customer_hash: str
    """Salted, so that after an erasure nothing ties the receipt to the customer."""
    capture_hash: str
    decision: Decision
    score: float
    reasons: list[str]
    model: str
    policy: Policy
    actor: str
    answers: tuple[StaffAnswer, ...] = ()

    @property
    def genuine(self) -> bool | None:
        """Staff's last word."""
        return self.answers[-1].genuine if self.answers else None


class Personal(Struct, frozen=True):
    """What a receipt's hashes stand for. Erasure removes this, and leaves the receipt."""

    customer: str
    salt: bytes
    capture: bytes
    """As `codec` writes it."""

    @property
    def customer_hash(self) -> str:
        return hmac.new(self.salt, self.customer.encode(), "sha256").hexdigest()

    @property
    def capture_hash(self) -> str:
        return hashlib.sha256(self.capture).hexdigest()


class Signed(Struct, frozen=True):
    text: str
    """The receipt as JSON. The signature covers these very bytes."""
    key: bytes
    signature: bytes

    @property
    def receipt(self) -> Receipt:
        return msgspec.json.decode(self.text, type=Receipt)

    @property
    def is_intact(self) -> bool:
        return verifies(self.key, self.signature, _PURPOSE + self.text.encode())


class Signer:
    def __init__(self, key: ec.EllipticCurvePrivateKey):
        self._key, self.public = key, public_bytes(key.public_key())

    def sign(self, data: bytes) -> bytes:
        return self._key.sign(data, _ALGORITHM)

    def signed(self, receipt: Receipt) -> Signed:
        text = msgspec.json.encode(receipt)
        return Signed(text.decode(), self.public, self.sign(_PURPOSE + text))


def public_bytes(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint)


def verifies(key: bytes, signature: bytes, data: bytes) -> bool:
    try:
        public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), key)
        public.verify(signature, data, _ALGORITHM)
    except (InvalidSignature, UnsupportedAlgorithm, ValueError):
        return False
    return True
