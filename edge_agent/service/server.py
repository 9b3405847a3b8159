"""Run the service, and the chores that go with it."""

import ipaddress
import logging
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from broker.credentials import hosts_of, load_identity
from edge_agent.custody.retention import sweep
from edge_agent.errors import TillsignError
from edge_agent.federation.membership import credentials_path, joined
from edge_agent.kinds import Modality
from edge_agent.service.app import create_app
from edge_agent.service.gate import LOOPBACK_NAMES
from edge_agent.service.tokens import Caller, Rank, Tokens
from edge_agent.verifier import Verifier

log = logging.getLogger(__name__)

CONNECTIONS = 256
AGENT_SECONDS = 5
RESTART_SECONDS = 60
HOUR = 3600


def serve(
    till: Verifier, host: str, port: int, *, tls: bool, rate: int, collect: Path | None, device: str
) -> None:
    """Until a signal stops it."""
    host = "127.0.0.1" if host == "localhost" else host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        raise TillsignError(f"{host!r} is not an address to listen on, such as 0.0.0.0") from None
    certificate = _certificate(till.home, host) if tls or not address.is_loopback else None
    till.models.get()
    if not (tokens := Tokens(till.home)).folder.exists():
        for rank in Rank:
            tokens.issue(Caller(rank, "default"))
    if collect:
        collect.mkdir(mode=0o700, parents=True, exist_ok=True)
    config = uvicorn.Config(
        create_app(till, None if certificate else {*LOOPBACK_NAMES, host}, rate, collect),
        ssl_certfile=certificate,
        log_config=None,
        access_log=False,  # it would hold customer ids
        proxy_headers=False,
        server_header=False,
        ws="none",
        limit_concurrency=CONNECTIONS,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    config.load()

    def hourly() -> None:
        sweep(till)
        if config.ssl and certificate:
            config.ssl.load_cert_chain(certificate)  # the agent may have renewed it

    with _listen(address, port) as listener, _every(HOUR, hourly), _agent(till.home, device):
        shown = f"[{host}]" if address.version == 6 else host
        url = f"{'https' if certificate else 'http'}://{shown}:{listener.getsockname()[1]}"
        log.info("serving %s; its tokens are in %s", url, tokens.folder)
        uvicorn.Server(config).run([listener])


def _listen(address: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int) -> socket.socket:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        raise TillsignError(f"cannot listen on port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _certificate(home: Path, host: str) -> Path:
    for path in (credentials_path(home, modality) for modality in joined(home)):
        if hosts_of(load_identity(path).certificate):
            return path
    raise TillsignError(
        f"serving on {host} needs TLS: join with credentials from "
        "tillsign-broker add-device NAME --host THIS-TILL'S-NAME"
    )


@contextmanager
def _every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    def repeat() -> None:
        while True:
            try:
                chore()
            except (TillsignError, OSError) as error:
                log.error("%s", error)
            if stop.wait(seconds):
                return

    stop, thread = threading.Event(), threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def _agent(home: Path, device: str) -> Iterator[None]:
    """Keep an agent running once the till has joined. Training must not share our interpreter."""
    command = [sys.executable, "-m", "edge_agent", "agent", "--home", str(home), "--device", device]
    child: subprocess.Popen[bytes] | None = None
    fleets: list[Modality] = []
    started = 0.0

    def stop() -> None:
        if child:
            child.communicate()  # closes its input, as our death would

    def tend() -> None:
        nonlocal child, fleets, started
        died = child and child.poll() is not None and time.monotonic() > started + RESTART_SECONDS
        if died or joined(home) != fleets:
            stop()
            fleets, started = joined(home), time.monotonic()
            child = subprocess.Popen([*command, "--child"], stdin=subprocess.PIPE)

    try:
        with _every(AGENT_SECONDS, tend):
            yield
    finally:
        stop()
