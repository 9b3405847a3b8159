"""The service's certificate: the operator's own, or the one from the till's fleet."""

import ssl
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

import uvicorn

from broker.protocol.credentials import hosts_of, load_identity
from edge_agent.errors import TillsignError
from edge_agent.federation.membership import credentials_path, joined
from edge_agent.service.chores import HOUR, repeat


class Certificate(NamedTuple):
    chain: Path
    key: Path | None = None
    """None if it is in the same file."""

    def load_into(self, context: ssl.SSLContext) -> None:
        """A context that fails to load it is left unusable, so a spare one tries first."""
        self.check()
        context.load_cert_chain(self.chain, self.key)

    def check(self) -> None:
        def encrypted() -> NoReturn:
            raise TillsignError(f"the key in {self.key or self.chain} must have no passphrase")

        for path in filter(None, self):
            path.open().close()  # ssl would not say which file it cannot read
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.chain, self.key, encrypted)
        except ssl.SSLError as error:
            raise TillsignError(
                f"{self.chain} must hold a certificate, and {self.key or 'also'} its key, as PEM"
            ) from error

    def renewed_context(
        self, _: uvicorn.Config, new: Callable[[], ssl.SSLContext]
    ) -> ssl.SSLContext:
        """It reads the files again every hour, since the agent or the operator renews them."""
        context = new()
        repeat(HOUR, lambda: self.load_into(context), threading.Event())
        return context


def fleet_certificate(home: Path, host: str) -> Certificate:
    for path in (credentials_path(home, modality) for modality in joined(home)):
        if hosts_of(load_identity(path).certificate):
            return Certificate(path)
    raise TillsignError(
        f"serving on {host} needs TLS: give --certificate and --key, or join with credentials "
        "from tillsign-broker add-device NAME --host THIS-TILL'S-NAME"
    )
