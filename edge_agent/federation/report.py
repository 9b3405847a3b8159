"""How a till stands with its fleet. The agent writes it down for `status` and `/health`."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from broker.support.errors import FleetError
from broker.support.files import write_atomically
from edge_agent.federation.membership import Membership, fleet_of
from edge_agent.signatures.kinds import Modality

log = logging.getLogger(__name__)

NOT_RUNNING = "the agent is not running; tillsign serve or tillsign agent starts it"
REFRESH_SECONDS = 20
STALE_SECONDS = 90
"""A file that nobody has refreshed for this long is from an agent that was killed or is stuck."""


def fleet_report(home: Path, modality: Modality) -> dict[str, object]:
    """Empty for a till that has joined no fleet. `problem` is text, or None if all is well."""
    if not (fleet := fleet_of(home, modality)):
        return {}
    try:
        member = Membership(home, fleet)
    except FleetError as error:
        return {"problem": str(error)} if fleet is modality else {}
    release, _ = member.release(modality)
    if fleet is not modality:  # the rest is told with the fleet's first model
        return {"release": release} if release else {}
    return {
        "fleet": f"{member.endpoint.fleet}, as {member.identity.name}",
        "release": release,
        "certificate_expires": str(member.identity.certificate.not_valid_after_utc.date()),
        "problem": ProblemFile(member).read(),
    }


class ProblemFile:
    """Holds the running agent's problem, and is empty while it has none."""

    def __init__(self, member: Membership):
        self._path = member.path.with_name("problem.txt")
        self._problem: str | None = None
        self._refresh_at = 0.0

    def read(self) -> str | None:
        with suppress(OSError):
            if abs(time.time() - self._path.stat().st_mtime) < STALE_SECONDS:
                return self._path.read_bytes().decode(errors="replace") or None
        return NOT_RUNNING

    def write(self, problem: str | None) -> None:
        """Cheap enough for every turn of the agent's loop."""
        if problem == self._problem and time.monotonic() < self._refresh_at:
            return
        self._problem, self._refresh_at = problem, time.monotonic() + REFRESH_SECONDS
        try:
            write_atomically(self._path, (problem or "").encode())
        except OSError as error:
            log.warning("cannot write %s: %s", self._path, error.strerror)

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()
