"""Serve the console from a thread of the coordinator."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn

from broker.support.errors import TillsignError
from edge_agent.service.server import address_of, listen, url_of
from edge_agent.service.tls import Certificate
from trainer.coordinator.console.app import create_app
from trainer.coordinator.console.viewer import Viewer

log = logging.getLogger(__name__)

PORT = 8480


@contextmanager
def serving(
    viewer: Viewer, host: str, port: int | None, certificate: Certificate | None
) -> Iterator[str | None]:
    """Gives its address. Unless a `port` was asked for, a busy one does not stop the hub."""
    address = address_of(host)
    if certificate:
        certificate.check()
    elif not address.is_loopback:
        raise TillsignError(f"the console on {host} needs TLS: give --console-certificate")
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(listen(address, PORT if port is None else port))
        except TillsignError as error:
            if port is not None:
                raise
            log.error("there is no console: %s; see --console-port", error)
            yield None
            return
        config = uvicorn.Config(
            create_app(viewer),
            http="h11",
            ws="none",
            lifespan="off",
            ssl_certfile=certificate.chain if certificate else None,
            ssl_context_factory=certificate.renewed_context if certificate else None,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Bounds the connections, so that none can take the files that the coordinator needs.
            loop="edge_agent.service.connections:Loop",
            timeout_graceful_shutdown=2,
        )
        server, url = uvicorn.Server(config), url_of(address, listener, bool(certificate))
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        log.info("the console is at %s; tillsign-trainer console prints its token", url)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
