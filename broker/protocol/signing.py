"""Signed messages. A signature covers the topic, so a message cannot be moved to another."""

from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

from broker.protocol.messages import decode, encode
from broker.support.errors import ProtocolError

_ALGORITHM = ec.ECDSA(hashes.SHA256())
_PURPOSE = b"tillsign message\0"  # a till's key also signs TLS handshakes


class Envelope(Struct, frozen=True):
    body: bytes
    signature: bytes
    signer: bytes = b""
    """The coordinator's signing certificate, in DER. Tills send none."""


def sign(
    topic: str,
    message: Struct,
    key: ec.EllipticCurvePrivateKey,
    certificate: x509.Certificate | None = None,
) -> bytes:
    body = encode(message)
    signer = certificate.public_bytes(serialization.Encoding.DER) if certificate else b""
    return encode(Envelope(body, key.sign(_signed(topic, body), _ALGORITHM), signer))


def _signed(topic: str, body: bytes) -> bytes:
    return _PURPOSE + topic.encode() + b"\0" + body


def _body(topic: str, envelope: Envelope, certificate: x509.Certificate) -> bytes:
    key = certificate.public_key()
    try:
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise InvalidSignature
        key.verify(envelope.signature, _signed(topic, envelope.body), _ALGORITHM)
    except InvalidSignature:
        raise ProtocolError("a message has a wrong signature") from None
    return envelope.body


def open_from_till(topic: str, payload: bytes, certificate: x509.Certificate) -> bytes:
    return _body(topic, decode(payload, Envelope), certificate)


def open_from_coordinator(
    topic: str, payload: bytes, authority: x509.Certificate, generation: int
) -> tuple[bytes, int]:
    """The body, and its key's generation, which must be at least `generation`.

    No date is checked: a till's clock may be wrong, and rotation is what retires a key.
    """
    envelope = decode(payload, Envelope)
    signer = _signer(envelope.signer, authority)
    if generation_of(signer) < generation:
        raise ProtocolError("a message is signed by a key that has been replaced")
    return _body(topic, envelope, signer), generation_of(signer)


@lru_cache(maxsize=4)
def _signer(certificate: bytes, authority: x509.Certificate) -> x509.Certificate:
    try:
        signer = x509.load_der_x509_certificate(certificate)
        usages = signer.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
        if not issued_by(signer, authority) or ExtendedKeyUsageOID.CODE_SIGNING not in usages:
            raise ValueError
    except (TypeError, ValueError, x509.ExtensionNotFound, x509.InvalidVersion):
        raise ProtocolError("a message is not signed by this fleet's signing key") from None
    return signer


def generation_of(signer: x509.Certificate) -> int:
    return int(signer.subject.get_attributes_for_oid(NameOID.SERIAL_NUMBER)[0].value)


def issued_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (InvalidSignature, UnsupportedAlgorithm, TypeError, ValueError):
        return False
    return True
