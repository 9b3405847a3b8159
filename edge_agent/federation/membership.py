"""A till's credentials, and what it must remember so that old messages cannot be replayed."""

from pathlib import Path

import msgspec
from cryptography import x509
from msgspec import Struct
from msgspec.structs import replace

from broker.fleet.folder import COORDINATOR
from broker.protocol.credentials import Identity, load_endpoint, load_identity, save_credentials
from broker.protocol.signing import issued_by
from broker.support.errors import FleetError, ProtocolError
from broker.support.files import write_atomically
from edge_agent.sharing import moves
from edge_agent.signatures.kinds import Modality
from edge_agent.store.files import has_store
from edge_agent.store.store import Store


class Memory(Struct, frozen=True):
    authority: str = ""
    """What follows holds for the fleet with this root certificate."""
    generation: int = 0
    """Of the newest signing key seen."""
    release: int = 0
    release_digest: str | None = None
    second_release: int = 0
    second_digest: str | None = None


def credentials_path(home: Path, modality: Modality = Modality.PEN) -> Path:
    return home / "fleet" / modality / "device.credentials"


def joined(home: Path) -> list[Modality]:
    """Its fleets, each by its first model. It may be in one for each modality."""
    return [modality for modality in Modality if credentials_path(home, modality).exists()]


def fleet_of(home: Path, modality: Modality) -> Modality | None:
    """Of the fleets that the till has joined, the one from which it takes this model."""
    fleets = joined(home)
    return modality if modality in fleets else next(iter(fleets), None)


def join(home: Path, file: Path, replace: bool = False, keep: bool = False) -> "Membership":
    """Install the file that `tillsign-broker add-device` wrote."""
    endpoint, identity = load_endpoint(file), load_identity(file)
    if identity.name == COORDINATOR or not issued_by(identity.certificate, endpoint.root):
        raise FleetError(f"{file} does not hold a till's credentials from its own fleet")
    modality = Modality(endpoint.modality)
    path = credentials_path(home, modality)
    if path.exists() and (old := load_endpoint(path).authority) != endpoint.authority:
        if not replace:
            raise FleetError("this till belongs to another fleet; --replace moves it")
        _leave_group(home, old, keep)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    save_credentials(path, endpoint, identity)
    return Membership(home, modality)


def _leave_group(home: Path, authority: str, keep: bool) -> None:
    """The old fleet may be lost, and then this is the way to save its group's customers."""
    if not has_store(home):
        return
    with Store(home) as store:
        if (group := store.sharing.group) and store.sharing.progress.authority == authority:
            if not keep:
                raise FleetError(
                    f"this till holds the customers of the group {group.name}; move it out of the "
                    "group first, or take them all along with --keep-customers"
                )
            with store.database.transaction():
                moves.leave(store, keep=True)
            moves.clear_out(store)


class Membership:
    def __init__(self, home: Path, modality: Modality = Modality.PEN):
        self.path, self.modality = credentials_path(home, modality), modality
        if not self.path.exists():
            raise FleetError("this till has joined no fleet; run tillsign join FILE")
        self.endpoint, self.identity = load_endpoint(self.path), load_identity(self.path)
        self.root = self.endpoint.root
        self._memory_path = self.path.with_name("memory.json")
        self.memory = Memory(self.endpoint.authority)
        if self._memory_path.exists():
            try:
                held = msgspec.json.decode(self._memory_path.read_bytes(), type=Memory)
            except msgspec.DecodeError as error:
                raise FleetError(f"{self._memory_path} is damaged: {error}") from error
            if held.authority == self.endpoint.authority:
                self.memory = held

    def look_again(self) -> None:
        """Take up credentials that `join` has put in the place of these, for the same till."""
        found = load_identity(self.path)
        if found.name == self.identity.name and issued_by(found.certificate, self.root):
            self.identity = found

    def release(self, modality: Modality) -> tuple[int, str | None]:
        """The number and the digest of the newest that it has taken."""
        if modality is self.modality:
            return self.memory.release, self.memory.release_digest
        return self.memory.second_release, self.memory.second_digest

    def note_release(self, modality: Modality, number: int, digest: str) -> None:
        if modality is self.modality:
            self.remember(release=number, release_digest=digest)
        else:
            self.remember(second_release=number, second_digest=digest)

    def remember(self, **changes: int | str) -> None:
        memory = replace(self.memory, **changes)
        if memory != self.memory:
            write_atomically(self._memory_path, msgspec.json.encode(memory))
            self.memory = memory

    def adopt(self, pem: str) -> None:
        """Take a renewed certificate for the same key and name."""
        held = load_identity(self.path)
        try:
            renewed = x509.load_pem_x509_certificate(pem.encode())
        except ValueError as error:
            raise ProtocolError("a renewed certificate is malformed") from error
        if (
            renewed.public_key() != held.key.public_key()
            or renewed.subject != held.certificate.subject
            or not issued_by(renewed, self.root)
        ):
            raise ProtocolError("a renewed certificate is not this till's")
        if renewed.not_valid_after_utc >= held.certificate.not_valid_after_utc:
            self.identity = Identity(held.key, renewed)
            save_credentials(self.path, load_endpoint(self.path), self.identity)
