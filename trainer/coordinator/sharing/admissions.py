"""What the authority has told the hub of the groups, read from the fleet's folder."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
from cryptography import x509

from broker.fleet.folder import Folder, load_certificate
from broker.fleet.groups import HubGroup
from broker.protocol.credentials import key_id, load_endpoint
from broker.protocol.sharing_keys import Admission, open_admission
from broker.support.errors import FleetError, ProtocolError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Member:
    """A till that is in a group, or has left one."""

    name: str
    key: str
    """The id of its public key. A replacement has another."""
    admission: Admission
    signed: bytes

    @property
    def group(self) -> str | None:
        return self.admission.group.id if self.admission.group else None


class Admissions:
    """Follows the files, so that a move or a new key counts at once."""

    def __init__(self, folder: Folder):
        self._folder = folder
        self.authority = load_endpoint(folder.require(folder.credentials)).root

    def member(self, till: str) -> Member | None:
        paths = self._folder.admission(till), self._folder.till(till)
        try:
            versions = tuple((stat.st_ino, stat.st_mtime_ns) for stat in map(Path.stat, paths))
            return _read_member(till, *paths, self.authority, versions)
        except FileNotFoundError:
            return None

    def members(self) -> dict[str, Member]:
        return {m.name: m for m in map(self.member, self._folder.grouped_tills()) if m}

    def group(self, id: str) -> HubGroup:
        return _read_group(self._folder.hub_group(id))

    def groups(self) -> list[HubGroup]:
        found = map(_read_group, self._folder.hub_groups.glob("*.json"))
        return sorted(found, key=lambda known: known.group.name)


@lru_cache(maxsize=4096)
def _read_member(
    till: str, path: Path, certificate: Path, authority: x509.Certificate, _versions: object
) -> Member | None:
    signed = path.read_bytes()
    try:
        key = key_id(load_certificate(certificate))
        return Member(till, key, open_admission(signed, till, authority), signed)
    except (FleetError, ProtocolError) as error:
        log.warning("%s cannot share, since %s cannot be used: %s", till, path, error)
        return None


@lru_cache(maxsize=4096)
def _read_group(path: Path) -> HubGroup:
    try:
        return msgspec.json.decode(path.read_bytes(), type=HubGroup)
    except msgspec.DecodeError as error:
        raise FleetError(f"{path} is damaged: {error}") from error
