"""A transaction's receipts as one signed page, and checking such a page on any machine.

The last line signs every byte before it, so what a person reads is what was checked.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec import Struct

from broker.protocol.credentials import Identity, name_of, to_pem
from broker.protocol.signing import issued_by
from edge_agent.errors import EvidenceError
from edge_agent.store.receipt import Receipt, Signed, Signer, public_bytes, verifies
from edge_agent.store.store import Store
from edge_agent.till import evidence_page, receipts

MAX_BYTES = 64 * 2**20
MAX_TRIES = 20  # on one page: the last ones

_PURPOSE = b"tillsign evidence 1\0"
_ENDING = re.compile(rb"<!-- proof ([0-9a-f]+) -->\n<!-- signature ([0-9a-f]+) -->\n")


@dataclass(frozen=True)
class Member:
    """A till's standing in a fleet, whose authority can then vouch for its pages."""

    identity: Identity
    authority: x509.Certificate


class _Proof(Struct):
    key: bytes
    certificates: bytes
    """The till's and its authority's, in PEM, or none."""
    receipts: list[Signed]


@dataclass(frozen=True)
class Checked:
    receipts: list[Receipt]
    till: str | None
    """Its name in its fleet."""
    fingerprint: str
    """Of the fleet's authority, or of the till's own key. It says who made the page."""


def fingerprint(store: Store, member: Member | None) -> str:
    """What this till's pages show. A bank gets it from the operator, and not from a page."""
    return _fingerprint(_key_of(member.authority) if member else store.receipts.signer.public)


def write(store: Store, transaction: str, customer: str | None, member: Member | None) -> bytes:
    found = receipts.find(store, transaction, customer)[-MAX_TRIES:]
    signer = Signer(member.identity.key) if member else store.receipts.signer
    certificates = to_pem(member.identity.certificate) + to_pem(member.authority) if member else b""
    proof = _Proof(signer.public, certificates, [filed.signed for filed in found])
    till = member.identity.name if member else None
    page = evidence_page.render(found, till, fingerprint(store, member))
    signed = f"{page}<!-- proof {msgspec.json.encode(proof).hex()} -->\n".encode()
    with store.database.transaction():
        whose = next((f.personal.customer for f in found if f.personal), None)
        handle = store.customers.handle(store.database.cipher.pseudonym(whose)) if whose else ""
        store.audit.record("evidence", handle, found[-1].signed.receipt.serial)
    return signed + f"<!-- signature {signer.sign(_PURPOSE + signed).hex()} -->\n".encode()


def check(page: bytes, trusted: str | None = None) -> Checked:
    """With `trusted`, the page must also bear that fingerprint."""
    if len(page) > MAX_BYTES:
        raise EvidenceError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB")
    page = page.replace(b"\r\n", b"\n")  # as mail and Windows may have left it
    if not (ending := _ENDING.fullmatch(page, max(page.rfind(b"<!-- proof "), 0))):
        raise EvidenceError("it is not an evidence page as a till wrote it: its ending is changed")
    with suppress(ValueError, x509.InvalidVersion):
        proof = msgspec.json.decode(bytes.fromhex(ending[1].decode()), type=_Proof)
        signed = page[: page.rindex(b"<!-- signature ")]
        if verifies(proof.key, bytes.fromhex(ending[2].decode()), _PURPOSE + signed) and all(
            receipt.is_intact for receipt in proof.receipts
        ):
            return _from_whom(proof, trusted)
    raise EvidenceError("the page was altered after the till signed it")


def _from_whom(proof: _Proof, trusted: str | None) -> Checked:
    till, root = None, proof.key
    if proof.certificates:
        own, authority = x509.load_pem_x509_certificates(proof.certificates)
        if _key_of(own) != proof.key or not issued_by(own, authority):
            raise EvidenceError("the page names a till that did not sign it")
        till, root = name_of(own), _key_of(authority)
    found = _fingerprint(root)
    if trusted is not None and re.sub(r"[\s:-]", "", trusted.lower()) != found.replace("-", ""):
        raise EvidenceError(f"the page was signed by {found}, which is not the one that you trust")
    return Checked([signed.receipt for signed in proof.receipts], till, found)


def _key_of(certificate: x509.Certificate) -> bytes:
    key = certificate.public_key()
    return public_bytes(key) if isinstance(key, ec.EllipticCurvePublicKey) else b""


def _fingerprint(key: bytes) -> str:
    return hashlib.sha256(key).digest()[:16].hex("-", 2)
