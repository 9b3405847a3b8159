"""What runs beside the service."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_agent.errors import TillsignError
from edge_agent.federation.membership import joined
from edge_agent.signatures.kinds import Modality

log = logging.getLogger(__name__)

HOUR = 3600
AGENT_SECONDS = 5
RESTART_SECONDS = 60


def repeat(seconds: float, chore: Callable[[], None], stop: threading.Event) -> threading.Thread:
    """Now and then at intervals, until `stop` is set or the process ends."""

    def work() -> None:
        while True:
            try:
                chore()
            except (TillsignError, OSError) as error:
                log.error("%s", error)
            if stop.wait(seconds):
                return

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


@contextmanager
def every(seconds: float, chore: Callable[[], None]) -> Iterator[None]:
    thread = repeat(seconds, chore, stop := threading.Event())
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def agent_running(home: Path, device: str) -> Iterator[None]:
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
        with every(AGENT_SECONDS, tend):
            yield
    finally:
        stop()
