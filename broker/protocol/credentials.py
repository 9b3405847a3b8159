"""A client's credentials: one line of JSON, then its key and certificate in PEM.

OpenSSL skips the first line, so TLS reads the same file, and the key is never copied.
"""

import hashlib
import ipaddress
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID
from msgspec import Meta, Struct

from broker.protocol.brokers import Broker
from broker.support.errors import FleetError
from broker.support.files import write_atomically

FORMAT = 1
MAX_BYTES = 2**20
NAME_PATTERN = r"^[a-z0-9][a-z0-9._-]{0,62}\Z"


class Endpoint(Struct, frozen=True):
    """Where a fleet's broker is, and whom to trust."""

    fleet: Annotated[str, Meta(pattern=NAME_PATTERN)]
    host: str
    port: Annotated[int, Meta(ge=1, le=65535)]
    authority: str
    """The fleet's root certificate, in PEM."""
    broker_authority: str | None = None
    """The roots that may issue a managed broker's certificate, if the fleet's did not."""
    tls: bool = True
    modality: Literal["pen", "image"] = "pen"
    """The model that the fleet trains."""
    broker: Broker = Broker.OTHER
    format: int = FORMAT

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise FleetError(f"the credentials have format {self.format}, not {FORMAT}")
        if not self.tls and not _is_loopback(self.host):
            raise FleetError(f"{self.host} is not a loopback address, so it needs TLS")

    @property
    def root(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.authority.encode())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_name(name: str) -> str:
    """Names go into topics, access lists and file names, so they are kept plain."""
    if not re.match(NAME_PATTERN, name):
        raise FleetError(
            f"{name!r} cannot be a name: use up to 63 lower-case letters, digits, '.', '_' and '-'"
        )
    return name


@dataclass(frozen=True)
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @property
    def name(self) -> str:
        return name_of(self.certificate)

    def to_pem(self) -> bytes:
        pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        key = self.key.private_bytes(pem, pkcs8, serialization.NoEncryption())
        return key + to_pem(self.certificate)


def name_of(certificate: x509.Certificate) -> str:
    return str(certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value)


def hosts_of(certificate: x509.Certificate) -> list[str]:
    """The names and addresses that it may serve."""
    lists = (
        e.value for e in certificate.extensions if isinstance(e.value, x509.SubjectAlternativeName)
    )
    return [str(name.value) for names in lists for name in names]


def to_pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)


def serial_of(certificate: x509.Certificate) -> str:
    return f"{certificate.serial_number:x}"


def key_id(certificate: x509.Certificate) -> str:
    """It outlasts a renewal, and changes when a till is replaced."""
    der, info = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    return hashlib.sha256(certificate.public_key().public_bytes(der, info)).hexdigest()[:32]


def load_identity(path: Path) -> Identity:
    data = _read(path)
    has_json = data.lstrip(b"\xef\xbb\xbf").startswith(b"{")
    pem = data[data.find(b"\n-----BEGIN") + 1 :] if has_json else data
    try:
        key = serialization.load_pem_private_key(pem, None)
        certificate = x509.load_pem_x509_certificate(pem)
    except (TypeError, ValueError) as error:
        raise FleetError(f"{path} does not hold a key and a certificate") from error
    if (
        not isinstance(key, ec.EllipticCurvePrivateKey)
        or key.public_key() != certificate.public_key()
    ):
        raise FleetError(f"the key in {path} does not belong to its certificate")
    return Identity(key, certificate)


def load_endpoint(path: Path) -> Endpoint:
    try:
        endpoint = msgspec.json.decode(
            _read(path).decode("utf-8-sig").partition("\n")[0], type=Endpoint
        )
        _ = endpoint.root
    except ValueError as error:
        raise FleetError(f"{path} is not a tillsign credentials file: {error}") from error
    return endpoint


def _read(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES)
    except OSError as error:
        raise FleetError(f"{path}: {error.strerror}") from error


def save_credentials(path: Path, endpoint: Endpoint, identity: Identity) -> None:
    write_atomically(path, msgspec.json.encode(endpoint) + b"\n" + identity.to_pem(), private=True)


def tls_context(path: Path, endpoint: Endpoint) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=endpoint.broker_authority or endpoint.authority)
    context.load_cert_chain(path)
    return context
