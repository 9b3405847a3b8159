"""Which tills share their customers, and the keys that they share them with.

Commands only note where a till belongs. `settle` derives the keys and the admissions from that and
from the tills' certificates, so the next command finishes whatever a kill cut short.
"""

import secrets
import time

import msgspec
from msgspec import Struct

from broker.fleet.folder import Folder, load_certificate
from broker.protocol.credentials import Identity, check_name, key_id, serial_of
from broker.protocol.sharing_keys import (
    Admission,
    Group,
    Keys,
    open_admission,
    sign_admission,
    wrap_keys,
)
from broker.support.errors import FleetError, ProtocolError
from broker.support.files import write_atomically

FORMAT = 1


class HubGroup(Struct, frozen=True):
    """What the hub knows of a group."""

    group: Group
    stamp_secret: bytes


class _Secrets(Struct):
    for_hub: HubGroup
    keys: Keys
    holders: set[str] = set()
    """The ids of the tills' keys to which the newest sealing key was wrapped."""


class _Place(Struct):
    group: str | None = None
    former: list[str] = []
    keep: bool = False
    number: int = 0
    """Of its admission."""
    basis: str = ""
    """All that the admission was made from. A change calls for a new one."""


class Groups(Struct):
    """The authority's file."""

    format: int = FORMAT
    number: int = 0
    """The highest of any admission."""
    groups: dict[str, _Secrets] = {}
    tills: dict[str, _Place] = {}

    def group_of(self, till: str) -> str | None:
        return self.tills.get(till, _Place()).group

    def members(self) -> dict[str, list[str]]:
        tills = sorted(self.tills)
        return {g: [t for t in tills if self.group_of(t) == g] for g in sorted(self.groups)}

    def place(self, till: str, group: str | None, keep: bool = False) -> None:
        """A group begins with its first till."""
        if group == self.group_of(till):
            return
        if group is not None and check_name(group) not in self.groups:
            for_hub = HubGroup(Group(secrets.token_hex(8), group), secrets.token_bytes(32))
            self.groups[group] = _Secrets(for_hub, Keys(secrets.token_bytes(32), _new_key()))
        place = self.tills.setdefault(till, _Place())
        former = {*place.former, place.group} - {group}
        place.group, place.former, place.keep = group, sorted(filter(None, former)), keep

    def save(self, folder: Folder) -> None:
        write_atomically(folder.group_keys, msgspec.json.encode(self), private=True)


def load_groups(folder: Folder) -> Groups:
    if not folder.group_keys.exists():
        if any(folder.hub_groups.glob("*.json")):
            raise FleetError(f"{folder.group_keys} is missing; restore it from the fleet's backup")
        return Groups()
    try:
        groups = msgspec.json.decode(folder.group_keys.read_bytes(), type=Groups)
    except msgspec.DecodeError as error:
        raise FleetError(f"{folder.group_keys} is damaged: {error}") from error
    if groups.format != FORMAT:
        raise FleetError(f"{folder.group_keys} has format {groups.format}; upgrade tillsign")
    return groups


def settle(folder: Folder, authority: Identity, groups: Groups) -> None:
    """Change the key of a group that has lost a till, and write the files that the hub reads."""
    if not groups.groups:
        return
    groups.tills = {t: place for t, place in groups.tills.items() if folder.till(t).exists()}
    certificates = {till: load_certificate(folder.till(till)) for till in groups.tills}
    for name, tills in groups.members().items():
        group, holders = groups.groups[name], {key_id(certificates[till]) for till in tills}
        if group.holders - holders:
            group.keys = Keys(group.keys.naming, group.keys.sealing | _new_key())
        group.holders = holders
    # By the clock, so that a folder restored from a backup still counts past what tills have seen.
    number = max(groups.number + 1, int(time.time()))
    for till, place in groups.tills.items():
        newest = place.group and list(groups.groups[place.group].keys.sealing)[-1]
        basis = f"{serial_of(certificates[till])} {newest} {place.former} {place.keep}"
        if place.basis != basis:
            place.basis, place.number, groups.number = basis, number, number
    groups.save(folder)
    _publish(folder, authority, groups)


def _publish(folder: Folder, authority: Identity, groups: Groups) -> None:
    for group in groups.groups.values():
        if not (path := folder.hub_group(group.for_hub.group.id)).exists():
            write_atomically(path, msgspec.json.encode(group.for_hub), private=True)
    for till in set(folder.grouped_tills()) - set(groups.tills):
        folder.admission(till).unlink()
    for till, place in groups.tills.items():
        if _written_number(folder, till, authority) != place.number:
            signed = sign_admission(_admission(folder, groups, till), till, authority)
            write_atomically(folder.admission(till), signed)


def _written_number(folder: Folder, till: str, authority: Identity) -> int | None:
    try:
        signed = folder.admission(till).read_bytes()
        return open_admission(signed, till, authority.certificate).number
    except (FileNotFoundError, ProtocolError):
        return None


def _admission(folder: Folder, groups: Groups, till: str) -> Admission:
    place = groups.tills[till]
    former = [groups.groups[name].for_hub.group.id for name in place.former]
    if place.group is None:
        return Admission(place.number, None, b"", former, place.keep)
    keys, group = groups.groups[place.group].keys, groups.groups[place.group].for_hub.group
    wrapped = wrap_keys(keys, group, load_certificate(folder.till(till)))
    return Admission(place.number, group, wrapped, former, place.keep)


def _new_key() -> dict[str, bytes]:
    return {secrets.token_hex(8): secrets.token_bytes(32)}
