"""A throwaway fleet and its broker, on loopback."""

import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

from broker.fleet import mosquitto
from broker.fleet.authority import create_fleet
from broker.protocol.brokers import Broker
from broker.support.errors import FleetError

START_SECONDS = 20


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class LocalBroker:
    """Mosquitto with mutual TLS where it is installed, and otherwise the embedded broker."""

    def __init__(self, root: Path, embedded: bool = False, image: bool = False):
        self.embedded = embedded or mosquitto.find_program() is None
        self.port = free_port()
        kind = Broker.OTHER if self.embedded else Broker.MOSQUITTO
        self.folder = create_fleet(
            root, "local", ["127.0.0.1"], self.port, tls=not self.embedded, image=image, broker=kind
        )
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        embedded = [sys.executable, "-m", "broker.fleet.embedded", str(self.port)]
        command = embedded if self.embedded else mosquitto.command(self.folder)
        log = self.folder.broker / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        self.kill()
        raise FleetError(f"the broker did not start: {log.read_text()[-300:]}")

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
