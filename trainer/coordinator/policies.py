"""The error rates that the operator has set for the fleet, and for groups. They are in the
first model's ledger, and hold for both models."""

import time

from msgspec import Struct
from msgspec.structs import replace

from broker.protocol.operations import FleetPolicy, Rates
from broker.support.errors import TillsignError
from edge_agent.release.calibration import Policy
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.sharing.admissions import Admissions


class Policies(Struct, frozen=True):
    serial: int = 0
    fleet: Rates = Rates()
    groups: dict[str, Rates] = {}
    """By name. Each replaces those of the fleet's rates that it gives."""

    def of_group(self, group: str | None) -> Rates:
        return replace(self.fleet, **self.groups.get(group or "", Rates()).given())

    def of_till(self, admissions: Admissions, till: str) -> FleetPolicy | None:
        group = group_of(admissions, till) if self.groups else None
        return FleetPolicy(self.serial, self.of_group(group)) if self.serial else None


def group_of(admissions: Admissions, till: str) -> str | None:
    member = admissions.member(till)
    return member.admission.group.name if member and member.admission.group else None


def policies_of(ledger: Ledger) -> Policies:
    return ledger.fact("policies", Policies) or Policies()


def check_group(admissions: Admissions, group: str) -> None:
    if group not in (names := [known.group.name for known in admissions.groups()]):
        raise TillsignError(
            f"there is no group {group!r}; the fleet has {', '.join(names) or 'none'}"
        )


def set_policy(ledger: Ledger, group: str | None, rates: dict[str, float], reset: bool) -> Policies:
    """Rates that are not given stay as they were, unless it is to `reset` them."""
    Policy(**rates)
    with ledger.transaction():
        held = policies_of(ledger)
        earlier = held.groups.get(group, Rates()) if group else held.fleet
        new = replace(Rates() if reset else earlier, **rates)
        if group:
            groups = {
                name: its for name, its in (held.groups | {group: new}).items() if its.given()
            }
            held = replace(held, groups=groups)
        else:
            held = replace(held, fleet=new)
        # By the clock, so that tills also take a policy that is set after the hub was restored.
        held = replace(held, serial=max(held.serial + 1, int(time.time())))
        ledger.set_fact("policies", held)
        said = ", ".join(f"{n.replace('_', ' ')} {100 * r:g}%" for n, r in new.given().items())
        ledger.activity.note(f"policy for {group or 'the fleet'}: {said or 'reset'}")
    return held
