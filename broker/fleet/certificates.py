"""Issue and revoke X.509 certificates."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from broker.protocol.credentials import Identity

AUTHORITY_DAYS = 20 * 365
DAYS = 2 * 365

CLIENT = ExtendedKeyUsageOID.CLIENT_AUTH
SERVER = ExtendedKeyUsageOID.SERVER_AUTH
SIGNER = ExtendedKeyUsageOID.CODE_SIGNING

# A till whose clock battery died believes that it is 1970, and should still connect.
_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def subject(name: str, generation: int | None = None) -> x509.Name:
    parts = [x509.NameAttribute(NameOID.COMMON_NAME, name)]
    if generation is not None:
        parts.append(x509.NameAttribute(NameOID.SERIAL_NUMBER, str(generation)))
    return x509.Name(parts)


def new_authority(fleet: str) -> Identity:
    key, name = new_key(), subject(f"{fleet[:50]} authority")
    builder = _builder(name, name, key.public_key(), key, AUTHORITY_DAYS, authority=True)
    return Identity(key, builder.sign(key, hashes.SHA256()))


def issue(
    authority: Identity,
    name: x509.Name,
    key: CertificatePublicKeyTypes,
    usage: x509.ObjectIdentifier,
    hosts: Sequence[str] = (),
) -> x509.Certificate:
    builder = _builder(name, authority.certificate.subject, key, authority.key, DAYS, False)
    usages = [usage, SERVER] if hosts and usage == CLIENT else [usage]
    builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_host, hosts)), False)
    return builder.sign(authority.key, hashes.SHA256())


def revocation_list(authority: Identity, revoked: Iterable[x509.Certificate]) -> bytes:
    """It lasts as long as the authority: with an expired list, a broker refuses everyone."""
    builder = x509.CertificateRevocationListBuilder(
        authority.certificate.subject, _BEGINNING, authority.certificate.not_valid_after_utc
    )
    for certificate in revoked:
        entry = x509.RevokedCertificateBuilder(certificate.serial_number, _BEGINNING)
        builder = builder.add_revoked_certificate(entry.build())
    return builder.sign(authority.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def canonical(host: str) -> str:
    return str(_host(host).value).lower().rstrip(".")


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _builder(
    name: x509.Name,
    issuer: x509.Name,
    key: CertificatePublicKeyTypes,
    issuer_key: ec.EllipticCurvePrivateKey,
    days: int,
    authority: bool,
) -> x509.CertificateBuilder:
    end = datetime.now(UTC) + timedelta(days)
    usage = x509.KeyUsage(
        digital_signature=not authority,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key())
    return (
        x509.CertificateBuilder(issuer, name, key, x509.random_serial_number(), _BEGINNING, end)
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
        .add_extension(issuer_id, critical=False)
    )
