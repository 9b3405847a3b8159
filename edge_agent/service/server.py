"""Run the service in one or more processes, which share a socket and the store."""

import ipaddress
import logging
import os
import signal
import socket
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from broker.support.parallel import follow_parent
from edge_agent.errors import TillsignError
from edge_agent.service.app import Options, create_app
from edge_agent.service.chores import HOUR, agent_running, every
from edge_agent.service.request_checks import LOOPBACK_NAMES
from edge_agent.service.tls import Certificate, fleet_certificate
from edge_agent.service.tokens import Caller, Rank, Tokens
from edge_agent.till.payments import Payments
from edge_agent.till.retention import sweep
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

HUNG_SECONDS = 30  # long enough for a worker to start on a slow till

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@dataclass(frozen=True)
class Setup:
    """What each worker needs."""

    home: Path
    model: Path | None
    device: str
    rates: dict[str, float]
    options: Options

    def open(self) -> Verifier:
        till = Verifier(self.home, self.model, self.device, self.rates)
        till.models.get()
        return till


def serve(setup: Setup, host: str, port: int, tls: Certificate | bool, workers: int) -> None:
    """Until a signal stops it. `tls` is the operator's certificate, or True for the fleet's."""
    address, certificate = address_of(host), None
    if isinstance(tls, Certificate):
        (certificate := tls).check()
    elif tls or not address.is_loopback:
        certificate = fleet_certificate(setup.home, host)
    setup.open().close()  # a bad model or store fails here, with one message
    with Verifier(setup.home) as till, listen(address, port) as listener:
        if not (tokens := Tokens(till.home)).folder.exists():
            for rank in (Rank.CHECKOUT, Rank.MANAGER):
                tokens.issue(Caller(rank, "default"))
        if setup.options.collect:
            setup.options.collect.mkdir(mode=0o700, parents=True, exist_ok=True)
        url = url_of(address, listener, bool(certificate))
        names = None if certificate else {*LOOPBACK_NAMES, _shown(address)}
        config = uvicorn.Config(
            partial(_start_worker, setup, url, names, workers > 1),
            factory=True,
            workers=workers,
            loop="edge_agent.service.connections:Loop",
            http="h11",  # httptools takes headers and pipelined requests without limit
            ws="none",
            ssl_certfile=certificate.chain if certificate else None,
            ssl_keyfile=certificate.key if certificate else None,
            ssl_context_factory=certificate.renewed_context if certificate else None,
            log_config=None,
            access_log=False,  # it would hold customer ids
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
            timeout_worker_healthcheck=HUNG_SECONDS,
        )
        with (
            every(HOUR, lambda: sweep(till)),
            every(HOUR, Payments(till).remove_old),
            agent_running(till.home, setup.device),
        ):
            if workers == 1:
                uvicorn.Server(config).run([listener])
                return
            # Workers read this as they start. OpenBLAS's idle threads spin on each other's cores.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            (supervisor := Multiprocess(config, [listener])).run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
            raise TillsignError("a worker could not start, for the reason above")


def _start_worker(setup: Setup, url: str, names: set[str] | None, supervised: bool) -> ASGIApp:
    if supervised:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        log.setLevel(logging.INFO)
        follow_parent(lambda: signal.raise_signal(signal.SIGTERM))
    try:
        app = create_app(setup.open(), names, setup.options)
    except TillsignError as error:
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)
    log.info("serving %s; its tokens are in %s", url, Tokens(setup.home).folder)
    return app


def address_of(host: str) -> Address:
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise TillsignError(f"{host!r} is not an address to listen on, such as 0.0.0.0") from None


def url_of(address: Address, listener: socket.socket, tls: bool) -> str:
    return f"{'https' if tls else 'http'}://{_shown(address)}:{listener.getsockname()[1]}"


def _shown(address: Address) -> str:
    return f"[{address}]" if address.version == 6 else str(address)


def listen(address: Address, port: int) -> socket.socket:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server(
            (str(address), port), family=family, backlog=socket.SOMAXCONN
        )
    except OSError as error:
        raise TillsignError(f"cannot listen on port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
