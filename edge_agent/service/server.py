"""Run the service in one or more processes, which share a socket and the store."""

import ipaddress
import logging
import multiprocessing
import signal
import socket
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path

import uvicorn

from broker.protocol.credentials import hosts_of, load_identity
from broker.support.parallel import follow_parent
from edge_agent.errors import TillsignError
from edge_agent.federation.membership import credentials_path, joined
from edge_agent.service.admission import LOOPBACK_NAMES
from edge_agent.service.app import create_app
from edge_agent.service.chores import agent_running, every
from edge_agent.service.tokens import Caller, Rank, Tokens
from edge_agent.till.retention import sweep
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

CONNECTIONS = 256
HOUR = 3600
WORKER_SECONDS = 10


@dataclass(frozen=True)
class Setup:
    """What each worker needs."""

    home: Path
    model: Path | None
    device: str
    rates: dict[str, float]
    requests: int
    """A second, for a token."""
    collect: Path | None

    def open(self) -> Verifier:
        till = Verifier(self.home, self.model, self.device)
        till.rates = self.rates
        till.models.get()
        return till


class _Shared(socket.socket):
    """asyncio accepts a whole backlog at once, so one worker would take every connection.

    It is told that the backlog is 1, and this keeps the real queue as long as it was.
    """

    def listen(self, backlog: int = 0, /) -> None:
        pass


def serve(setup: Setup, host: str, port: int, tls: bool, workers: int) -> None:
    """Until a signal stops it."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise TillsignError(f"{host!r} is not an address to listen on, such as 0.0.0.0") from None
    certificate = _certificate(setup.home, host) if tls or not address.is_loopback else None
    with setup.open() as till, _listen(address, port) as listener:
        if not (tokens := Tokens(till.home)).folder.exists():
            for rank in Rank:
                tokens.issue(Caller(rank, "default"))
        if setup.collect:
            setup.collect.mkdir(mode=0o700, parents=True, exist_ok=True)
        assistants: list[BaseProcess] = []

        def replace_dead_workers() -> None:
            assistants[:] = [process for process in assistants if process.is_alive()]
            while len(assistants) < workers - 1:
                arguments, spawn = (
                    (setup, listener, certificate),
                    multiprocessing.get_context("spawn"),
                )
                assistants.append(spawn.Process(target=_assist, args=arguments, daemon=True))
                assistants[-1].start()

        shown = f"[{address}]" if address.version == 6 else address
        url = f"{'https' if certificate else 'http'}://{shown}:{listener.getsockname()[1]}"
        log.info("serving %s; its tokens are in %s", url, tokens.folder)
        with (
            every(HOUR, lambda: sweep(till)),
            every(WORKER_SECONDS, replace_dead_workers),
            agent_running(till.home, setup.device),
        ):
            _work(till, setup, listener, certificate)


def _assist(setup: Setup, listener: socket.socket, certificate: Path | None) -> None:
    follow_parent(lambda: signal.raise_signal(signal.SIGTERM))
    with setup.open() as till:
        _work(till, setup, listener, certificate)


def _work(till: Verifier, setup: Setup, listener: socket.socket, certificate: Path | None) -> None:
    names = None if certificate else {*LOOPBACK_NAMES, listener.getsockname()[0]}
    config = uvicorn.Config(
        create_app(till, names, setup.requests, setup.collect),
        ssl_certfile=certificate,
        log_config=None,
        access_log=False,  # it would hold customer ids
        proxy_headers=False,
        server_header=False,
        backlog=1,
        ws="none",
        limit_concurrency=CONNECTIONS,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    config.load()

    def take_renewal() -> None:
        if config.ssl and certificate:
            config.ssl.load_cert_chain(certificate)

    with every(HOUR, take_renewal):
        uvicorn.Server(config).run([_Shared(fileno=listener.dup().detach())])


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
