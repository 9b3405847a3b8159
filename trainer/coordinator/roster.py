"""The coordinator's view of the tills: who is admitted, who is there, and what they last said."""

import logging
import os
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cryptography import x509

from broker.fleet.folder import Folder, load_certificate
from broker.protocol.credentials import check_name
from broker.protocol.messages import Status
from broker.support.errors import FleetError, ProtocolError

log = logging.getLogger(__name__)

MISSED_HEARTBEATS = 3
CLONE_SECONDS = 600
"""How long a till stays marked as cloned after its two copies were last both heard."""


@dataclass
class Till:
    status: Status
    heard_at: float
    earlier: deque[str] = field(default_factory=lambda: deque(maxlen=8))
    """The instance ids of its agent's earlier starts."""
    cloned_until: float = 0.0

    @property
    def online(self) -> bool:
        """A broker that crashes sends no wills, so silence counts too."""
        patience = MISSED_HEARTBEATS * self.status.heartbeat + 2
        return self.status.online and time.monotonic() - self.heard_at < patience

    @property
    def cloned(self) -> bool:
        return time.monotonic() < self.cloned_until


class Roster:
    def __init__(self, folder: Folder):
        self._folder = folder
        self._roster_folder = str(folder.roster)
        self._certificates: dict[str, tuple[tuple[int, int], x509.Certificate]] = {}
        self.tills: dict[str, Till] = {}

    def certificate(self, name: str) -> x509.Certificate:
        """Looked up for every message, so that a revocation counts at once."""
        try:
            return self.on_file(name)
        except ProtocolError:
            self.tills.pop(name, None)
            raise

    def on_file(self, name: str) -> x509.Certificate:
        """The same, for any thread: it leaves `tills` alone."""
        try:
            stat = os.stat(f"{self._roster_folder}/{check_name(name)}.pem")
            version = stat.st_ino, stat.st_mtime_ns
            if (held := self._certificates.get(name)) is None or held[0] != version:
                held = self._certificates[name] = version, load_certificate(self._folder.till(name))
        except (FleetError, OSError):
            raise ProtocolError("the till is not in the fleet, or is revoked") from None
        certificate = held[1]
        if certificate.not_valid_after_utc < datetime.now(UTC):
            raise ProtocolError("the till's certificate has expired")
        return certificate

    def admitted(self, name: str) -> bool:
        try:
            self.certificate(name)
        except ProtocolError:
            return False
        return True

    def hear(self, name: str, status: Status) -> bool:
        """Note a status. False if a newer one came before it."""
        now = time.monotonic()
        till = self.tills.setdefault(name, Till(status, now))
        held = till.status
        if status.instance == held.instance:
            if (status.connection, status.sequence) < (held.connection, held.sequence):
                return False
        elif not status.online:
            return False  # the will of an instance that has since been restarted
        else:
            # A restart makes a new id, so an earlier id that returns is a second, running copy.
            if status.instance in till.earlier:
                if not till.cloned:
                    log.warning(
                        "two tills share the identity %s; give one its own credentials", name
                    )
                till.cloned_until = now + CLONE_SECONDS
            till.earlier.append(held.instance)
        if status.any_problem and status.any_problem != held.any_problem:
            log.warning("%s reports: %s", name, status.any_problem)
        till.status, till.heard_at = status, now
        return True

    def size(self) -> int:
        """Of the fleet, with the tills that have not been heard."""
        return len(self._folder.till_names())
