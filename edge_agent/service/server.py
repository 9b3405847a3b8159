"""Run the service in one or more processes, which share a socket and the store."""

import ipaddress
import logging
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from broker.protocol.credentials import hosts_of, load_identity
from broker.support.parallel import follow_parent
from edge_agent.errors import TillsignError
from edge_agent.federation.membership import credentials_path, joined
from edge_agent.service.admission import LOOPBACK_NAMES
from edge_agent.service.app import create_app
from edge_agent.service.chores import agent_running, every, repeat
from edge_agent.service.tokens import Caller, Rank, Tokens
from edge_agent.till.retention import sweep
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

HOUR = 3600
HUNG_SECONDS = 30  # long enough for a worker to start on a slow till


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
        till = Verifier(self.home, self.model, self.device, self.rates)
        till.models.get()
        return till


def serve(setup: Setup, host: str, port: int, tls: bool, workers: int) -> None:
    """Until a signal stops it."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise TillsignError(f"{host!r} is not an address to listen on, such as 0.0.0.0") from None
    certificate = _certificate(setup.home, host) if tls or not address.is_loopback else None
    setup.open().close()  # a bad model or store fails here, with one message
    with Verifier(setup.home) as till, _listen(address, port) as listener:
        if not (tokens := Tokens(till.home)).folder.exists():
            for rank in Rank:
                tokens.issue(Caller(rank, "default"))
        if setup.collect:
            setup.collect.mkdir(mode=0o700, parents=True, exist_ok=True)
        shown = f"[{address}]" if address.version == 6 else str(address)
        url = f"{'https' if certificate else 'http'}://{shown}:{listener.getsockname()[1]}"
        names = None if certificate else {*LOOPBACK_NAMES, shown}
        config = uvicorn.Config(
            partial(_start_worker, setup, url, names, workers > 1),
            factory=True,
            workers=workers,
            loop="edge_agent.service.connections:Loop",
            http="h11",  # httptools takes headers and pipelined requests without limit
            ws="none",
            ssl_certfile=certificate,
            ssl_context_factory=_renewed_context if certificate else None,
            log_config=None,
            access_log=False,  # it would hold customer ids
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
            timeout_worker_healthcheck=HUNG_SECONDS,
        )
        with every(HOUR, lambda: sweep(till)), agent_running(till.home, setup.device):
            if workers == 1:
                uvicorn.Server(config).run([listener])
                return
            (supervisor := Multiprocess(config, [listener])).run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
            raise TillsignError("a worker could not start, for the reason above")


def _start_worker(setup: Setup, url: str, names: set[str] | None, supervised: bool) -> FastAPI:
    if supervised:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        log.setLevel(logging.INFO)
        follow_parent(lambda: signal.raise_signal(signal.SIGTERM))
    try:
        app = create_app(setup.open(), names, setup.requests, setup.collect)
    except TillsignError as error:
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)
    log.info("serving %s; its tokens are in %s", url, Tokens(setup.home).folder)
    return app


def _renewed_context(config: uvicorn.Config, new: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    """It reads the certificate again every hour, since the agent renews it."""
    context = new()

    def reread() -> None:
        context.load_cert_chain(str(config.ssl_certfile))

    repeat(HOUR, reread, threading.Event())
    return context


def _listen(address: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int) -> socket.socket:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server(
            (str(address), port), family=family, backlog=socket.SOMAXCONN
        )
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
