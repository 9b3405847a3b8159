"""field: what the tills' drills show, and the populations that have thresholds of their own."""

from contextlib import closing
from typing import Annotated

import msgspec
import typer

from broker.commands import FLEET, Fleet
from broker.fleet.folder import Folder
from broker.protocol.credentials import check_name
from broker.support.console import Json, print_json, print_table
from broker.support.errors import TillsignError
from trainer.commands import options as o
from trainer.coordinator import surveys
from trainer.coordinator.ledger import open_ledger


def field(state: o.State = o.STATE, modality: o.OfModel = None, json: Json = False) -> None:
    """Show the error rates of the fleet's release in the tills' drills, by population."""
    with closing(open_ledger(state, modality)) as ledger:
        measured = surveys.measured(ledger)
    if json:
        print_json({"populations": msgspec.to_builtins(measured)})
        return
    rows = [
        [
            name or "-",
            rates.kind,
            f"{rates.writers} on {rates.tills} tills" + ", too few" * (not rates.strong),
            f"{rates.genuine_accepted:.1%}",
            f"{rates.forgeries_accepted:.1%} (at most {rates.forgeries_bound:.1%})",
            "-" if rates.strangers_accepted is None else f"{rates.strangers_accepted:.2%}",
            f"{rates.eer:.1%}",
        ]
        for name, kinds in measured.items()
        for rates in kinds
    ]
    accepted = "genuine accepted", "forgeries accepted", "strangers accepted"
    print_table(["population", "kind", "writers", *accepted, "EER"], rows)
    if not rows:
        print("No till has measured this release yet.")


def population(
    name: Annotated[str | None, typer.Argument(show_default="list them")] = None,
    tills: Annotated[list[str] | None, typer.Argument(metavar="TILL...")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Its tills join the rest.")] = False,
    fleet: Fleet = FLEET,
    state: o.State = o.STATE,
    modality: o.OfModel = None,
) -> None:
    """Give these tills thresholds of their own, such as all those with one model of pad."""
    if (name or remove) and (not name or bool(tills) == remove):
        raise TillsignError("give a population's name, and then its tills or --remove")
    if tills:
        folder = Folder(fleet)
        folder.require(folder.credentials)
        if unknown := sorted(set(tills) - set(folder.till_names())):
            raise TillsignError(f"these tills are not in the fleet: {', '.join(unknown)}")
    with closing(open_ledger(state, modality)) as ledger, ledger.transaction():
        if remove and name not in ledger.populations().values():
            raise TillsignError(f"there is no population {name!r}")
        if name:
            ledger.set_population(check_name(name), tills or [])
        members = surveys.members_of(ledger.populations())
    print_table(["population", "tills"], [[each, " ".join(own)] for each, own in members.items()])
