"""Create a fleet, admit and revoke its tills, and renew its certificates."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal

from cryptography import x509

from broker.fleet import certificates as x
from broker.fleet import mosquitto, rabbitmq
from broker.fleet.folder import COORDINATOR, Folder, load_certificate
from broker.fleet.groups import Groups, load_groups, settle
from broker.protocol.brokers import Broker
from broker.protocol.credentials import (
    MAX_BYTES,
    Endpoint,
    Identity,
    check_name,
    hosts_of,
    load_endpoint,
    load_identity,
    save_credentials,
    serial_of,
    to_pem,
)
from broker.protocol.signing import generation_of
from broker.support.errors import FleetError
from broker.support.files import exclusive, write_atomically

WARNING_DAYS = 180
DRAFT = ".unfinished-"
_LOCAL = {"localhost", "127.0.0.1"}


def create_fleet(
    root: Path,
    name: str = "fleet",
    hosts: Sequence[str] = ("localhost",),
    port: int = 8883,
    *,
    broker_authority: Path | None = None,
    tls: bool = True,
    image: bool = False,
    broker: Broker = Broker.OTHER,
) -> Folder:
    """Clients connect to the first of `hosts`. The broker's certificate names them all."""
    folder = Folder(root)
    if root.exists() and any(not path.name.startswith(DRAFT) for path in root.iterdir()):
        raise FleetError(f"{root} is not empty; a new authority would lock out every till")
    _check_hosts(hosts)
    mosquitto.check_path(folder)
    authority = x.new_authority(check_name(name))
    own = to_pem(authority.certificate).decode()
    foreign = _read_bundle(broker_authority) if broker_authority else None
    modality: Literal["pen", "image"] = "image" if image else "pen"
    endpoint = Endpoint(name, hosts[0], port, own, foreign, tls, modality, broker)
    address = "127.0.0.1" if set(hosts) <= _LOCAL else None
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Only a finished fleet is moved into place, so that a failure or a kill blocks no second try.
    # The draft lies inside `root`, which may be a mount point or the only folder that we can write.
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=root) as place:
        draft = Folder(Path(place))
        write_atomically(draft.authority, authority.to_pem(), private=True)
        with _changing(draft) as (authority, _):
            _issue_servers(draft, authority, endpoint, hosts, generation=0)
            write_atomically(draft.broker / "authority.crt", own.encode())
            if broker is Broker.RABBITMQ:
                rabbitmq.write_configuration(draft, endpoint, address)
            else:
                mosquitto.write_configuration(draft, folder, endpoint, address)
        for part in sorted(draft.root.iterdir()):
            part.rename(root / part.name)
    for abandoned in root.glob(f"{DRAFT}*"):
        shutil.rmtree(abandoned)
    return folder


def _read_bundle(path: Path) -> str:
    """Every certificate in the file, and nothing else that it may hold, such as a key."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES // 2 + 1)
    if len(data) > MAX_BYTES // 2:
        raise FleetError(f"{path} is over {MAX_BYTES // 2048} KiB; give only the broker's roots")
    try:
        return b"".join(map(to_pem, x509.load_pem_x509_certificates(data))).decode()
    except ValueError as error:
        raise FleetError(f"{path} is not a list of certificates in PEM") from error


def add_till(
    folder: Folder,
    name: str,
    out: Path,
    *,
    replace: bool = False,
    hosts: Sequence[str] = (),
    group: str | None = None,
) -> None:
    """Write the till's credentials to `out`. Its key is kept nowhere else.

    With `hosts`, the certificate also lets it serve its checkouts under those names.
    A replacement with no `group` stays in the till's.
    """
    _check_hosts(hosts)
    if check_name(name) == COORDINATOR:
        raise FleetError(f"{name!r} is taken by the coordinator")
    if out.exists():
        raise FleetError(f"{out} exists already")
    with _changing(folder) as (authority, groups):
        if not folder.till(name).exists():
            groups.tills.pop(name, None)  # a revocation that a kill cut short
        elif not replace:
            raise FleetError(
                f"{name} exists; --replace revokes its credentials and issues new ones"
                + (", and tillsign-broker move changes only its group" if group else "")
            )
        if group is not None:
            groups.place(name, group)
        brokers = hosts_of(load_certificate(folder.broker_identity))
        if taken := {x.canonical(host) for host in hosts} & set(map(x.canonical, brokers)):
            raise FleetError(f"{taken.pop()} is the broker's name, and the till could pose as it")
        key = x.new_key()
        certificate = x.issue(authority, x.subject(name), key.public_key(), x.CLIENT, hosts)
        save_credentials(out, load_endpoint(folder.credentials), Identity(key, certificate))
        try:
            _revoke(folder, name)
            _admit(folder, name, certificate)
        except OSError:
            out.unlink()  # it is of no use, and would block a second try
            raise


def revoke_till(folder: Folder, name: str) -> None:
    with _changing(folder):  # which also finishes a revocation that a kill cut short
        known = folder.till(check_name(name)).exists()
        _revoke(folder, name)
    if not known:
        raise FleetError(f"the fleet has no till {name}")


def move_till(folder: Folder, name: str, group: str | None, keep: bool = False) -> str | None:
    """Put a till in a group, or in none. Returns the group that it was in.

    It drops that group's customers, or with `keep` makes them its own, and so its new group's.
    """
    with _changing(folder) as (_, groups):
        if not folder.till(check_name(name)).exists():
            raise FleetError(f"the fleet has no till {name}")
        before = groups.group_of(name)
        groups.place(name, group, keep)
    return before


def renew(folder: Folder) -> None:
    """New keys for the broker, the coordinator and signing, and new certificates for tills.

    A till keeps its key, so the coordinator can hand it the certificate over MQTT.
    """
    with _changing(folder) as (authority, _):
        hosts = hosts_of(load_certificate(folder.broker_identity))
        generation = generation_of(load_certificate(folder.signer))
        _issue_servers(folder, authority, load_endpoint(folder.credentials), hosts, generation)
        for name in folder.till_names():
            old = load_certificate(folder.till(name))
            new = x.issue(authority, old.subject, old.public_key(), x.CLIENT, hosts_of(old))
            _admit(folder, name, new)


def expiries(folder: Folder) -> dict[str, datetime]:
    """When each certificate ends. For a till, that is the newest one issued."""
    paths = {
        "authority": folder.require(folder.authority),
        "broker": folder.broker_identity,
        "signing key": folder.signer,
        **{f"device {name}": folder.till(name) for name in folder.till_names()},
    }
    ends = {what: load_certificate(path).not_valid_after_utc for what, path in paths.items()}
    return {COORDINATOR: load_identity(folder.credentials).certificate.not_valid_after_utc, **ends}


def _check_hosts(hosts: Sequence[str]) -> None:
    for host in hosts:
        if not re.fullmatch(r"[A-Za-z0-9.:_-]{1,253}", host):
            raise FleetError(f"{host!r} is not a host name or an address")


@contextmanager
def _changing(folder: Folder) -> Iterator[tuple[Identity, Groups]]:
    """One change at a time. Afterwards the hub and the broker get the files that follow from it."""
    authority = load_identity(folder.require(folder.authority))
    with exclusive(folder.authority.with_name("lock"), "command"):
        yield authority, (groups := load_groups(folder))
        settle(folder, authority, groups)
        revoked = list(map(load_certificate, folder.revoked.glob("*.pem")))
        endpoint = load_endpoint(folder.credentials)
        revocations = x.revocation_list(authority, revoked)
        if endpoint.broker is Broker.RABBITMQ:
            rabbitmq.update_lists(folder, endpoint, revocations, revoked)
        else:
            mosquitto.update_lists(folder, endpoint, revocations)


def _issue_servers(
    folder: Folder, authority: Identity, endpoint: Endpoint, hosts: Sequence[str], generation: int
) -> None:
    def new(name: x509.Name, usage: x509.ObjectIdentifier, hosts: Sequence[str] = ()) -> Identity:
        key = x.new_key()
        return Identity(key, x.issue(authority, name, key.public_key(), usage, hosts))

    # By the clock, so that a folder restored from a backup still rotates past what tills have seen.
    signer = new(x.subject("release signer", max(generation + 1, int(time.time()))), x.SIGNER)
    write_atomically(folder.signer, signer.to_pem(), private=True)
    broker = new(x.subject("tillsign broker"), x.SERVER, hosts)
    write_atomically(folder.broker_identity, broker.to_pem(), private=True)
    save_credentials(folder.credentials, endpoint, new(x.subject(COORDINATOR), x.CLIENT))


def _admit(folder: Folder, name: str, certificate: x509.Certificate) -> None:
    write_atomically(folder.issued / name / f"{serial_of(certificate)}.pem", to_pem(certificate))
    write_atomically(folder.till(name), to_pem(certificate))


def _revoke(folder: Folder, name: str) -> None:
    folder.revoked.mkdir(exist_ok=True)
    for path in list((folder.issued / name).glob("*.pem")):
        path.rename(folder.revoked / path.name)
    folder.till(name).unlink(missing_ok=True)
