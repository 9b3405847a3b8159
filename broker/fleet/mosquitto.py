"""Configure, find and reload Mosquitto."""

import getpass
import os
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from broker.fleet.folder import COORDINATOR, Folder
from broker.protocol.credentials import Endpoint
from broker.protocol.topics import Topics
from broker.support.errors import FleetError
from broker.support.files import write_atomically

RELOAD_SECONDS = 30

_CONFIGURATION = """\
# Written by tillsign-broker init. The access and revocation lists are rewritten; this is not.
{user}
pid_file {folder}/mosquitto.pid
persistence true
persistence_location {folder}/
autosave_interval 60
allow_anonymous false
acl_file {folder}/acl
max_packet_size 131072
max_inflight_messages 10
max_queued_messages 200000
max_queued_bytes 134217728
set_tcp_nodelay true

listener {listener}
cafile {folder}/authority.crt
certfile {folder}/broker.pem
keyfile {folder}/broker.pem
crlfile {folder}/revoked.crl
tls_version tlsv1.2
require_certificate true
use_identity_as_username true
use_username_as_clientid true
"""


def configuration(folder: Folder) -> Path:
    return folder.broker.resolve() / "mosquitto.conf"


def check_path(folder: Folder) -> None:
    if not str(configuration(folder)).isprintable():
        raise FleetError("Mosquitto cannot use a folder with a control character in its path")


def write_configuration(
    draft: Folder, folder: Folder, endpoint: Endpoint, address: str | None
) -> None:
    """Into `draft`, which will move to `folder`. With no `address`, it listens on all."""
    listener = f"{endpoint.port} {address}" if address else endpoint.port
    text = _CONFIGURATION.format(user=_user(), folder=folder.broker.resolve(), listener=listener)
    write_atomically(configuration(draft), text.encode())


def _user() -> str:
    """Started by root, Mosquitto becomes this user. A container's user may have no name."""
    try:
        return f"user {getpass.getuser()}"
    except (KeyError, OSError):
        return "# No user line: start Mosquitto as the owner of these files."


def update_lists(folder: Folder, endpoint: Endpoint, revocations: bytes) -> None:
    """Write who may do what, and tell a running Mosquitto.

    Each till is listed by name. A pattern would be shorter, but the revocation list stops
    only new connections, and it is the access list that silences one that is already up.
    """
    topics = Topics(endpoint.fleet)
    lines = [
        f"user {COORDINATOR}",
        f"topic read {topics.from_till('+', '+')}",
        f"topic write {topics.to_till('+', '+')}",
        f"topic write {topics.to_all('+')}",
    ]
    for name in folder.till_names():
        lines += [
            f"\nuser {name}",
            f"topic read {topics.to_till(name, '+')}",
            f"topic read {topics.to_all('+')}",
            f"topic write {topics.from_till(name, '+')}",
        ]
    write_atomically(folder.broker / "acl", "\n".join([*lines, ""]).encode(), private=True)
    write_atomically(folder.broker / "revoked.crl", revocations)
    reload(folder, endpoint.port)


def reload(folder: Folder, port: int) -> None:
    """Mosquitto forgets a signal that arrives during a reload, so this waits before and after."""
    if process := running(folder):
        _await_turn(port)
        process.send_signal(signal.SIGHUP)
        _await_turn(port)


def _await_turn(port: int) -> None:
    """Mosquitto has one thread, so when it hangs up on an empty connection it is not reloading."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), RELOAD_SECONDS) as probe:
        probe.shutdown(socket.SHUT_WR)
        probe.recv(1)


def running(folder: Folder) -> psutil.Process | None:
    """This fleet's Mosquitto. A stale pid file must not get another process signalled."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((folder.broker / "mosquitto.pid").read_text()))
        if any(
            Path(process.cwd(), word).resolve() == configuration(folder)
            for word in process.cmdline()
        ):
            return process
    return None


def find_program() -> str | None:
    return shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


def command(folder: Folder) -> list[str]:
    program = find_program()
    if program is None:
        raise FleetError("Mosquitto is not installed; on Debian: apt-get install mosquitto")
    return [program, "-c", str(folder.require(configuration(folder)))]
