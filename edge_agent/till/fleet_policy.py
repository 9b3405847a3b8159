"""The error rates that a till's fleet has set, in a file for each modality."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from broker.protocol.operations import FleetPolicy, Rates
from broker.support.files import write_atomically
from edge_agent.errors import ReleaseError
from edge_agent.release.calibration import Policy
from edge_agent.signatures.kinds import Modality


class _Held(Struct, frozen=True):
    fleet: str
    policy: FleetPolicy


def policy_path(home: Path, modality: Modality) -> Path:
    return home / "models" / f"{modality}.policy.json"


def fleet_rates(path: Path) -> Rates:
    return held.policy.rates if (held := _read(path)) else Rates()


def in_force(shipped: Policy, fleet: Rates, own: Mapping[str, float]) -> Policy:
    """A till's `own` rates replace the release's, but can only tighten a fleet's policy."""
    if not (given := fleet.given()):
        return Policy(**asdict(shipped) | dict(own)) if own else shipped
    rates = asdict(shipped) | given
    return Policy(**rates).tightened(Policy(**rates | dict(own)))


def adopt(path: Path, fleet: str, offered: FleetPolicy | None) -> int:
    """Returns the serial now in force. A hub that lost its state does not undo a policy."""
    held = None
    with suppress(ReleaseError):
        held = _read(path)
    if held and held.fleet != fleet:
        held = None
        if not offered:
            path.unlink()
    if offered and (not held or (offered != held.policy and offered.serial >= held.policy.serial)):
        write_atomically(path, msgspec.json.encode(held := _Held(fleet, offered)))
    return held.policy.serial if held else 0


def _read(path: Path) -> _Held | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Held)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise ReleaseError(
            f"the fleet's policy in {path} is damaged; the agent mends it when it reaches the hub"
        ) from error
