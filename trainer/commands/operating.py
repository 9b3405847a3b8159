"""policy and console. They work while the hub runs, and it acts on them at once."""

from contextlib import closing
from typing import Annotated

import msgspec
import typer

from broker.commands import FLEET, Fleet
from broker.fleet.folder import Folder
from broker.protocol.operations import Rates
from broker.support.console import Json, print_json, print_table
from edge_agent.commands.options import given_rates
from trainer.commands import options as o
from trainer.coordinator.console.token import Token
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.policies import check_group, policies_of, set_policy
from trainer.coordinator.sharing.admissions import Admissions

# Not the till's options, which read the environment: that must not set a whole fleet's rates.
Rate = Annotated[float | None, typer.Option(metavar="RATE", help="The most, as a fraction.")]


def policy(
    forgeries_accepted: Rate = None,
    strangers_accepted: Rate = None,
    genuine_rejected: Rate = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="For this group.", show_default="the fleet")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Drop the rates set earlier.")] = False,
    fleet: Fleet = FLEET,
    state: o.State = o.STATE,
    json: Json = False,
) -> None:
    """Set the error rates of the fleet or a group, or show them. A till can only be stricter."""
    rates = given_rates(forgeries_accepted, strangers_accepted, genuine_rejected)
    with closing(Ledger(state)) as ledger:
        held = policies_of(ledger)
        if group is not None and group not in held.groups:
            check_group(Admissions(Folder(fleet)), group)
        if rates or reset:
            held = set_policy(ledger, group, rates, reset)
    if json:
        print_json(msgspec.to_builtins(held))
        return
    names = Rates.__struct_fields__
    rows = [
        [
            f"group {name}" if name else "the fleet",
            *(str(its.get(n, "the release's")) for n in names),
        ]
        for name in (None, *sorted(held.groups))
        for its in [held.of_group(name).given()]
    ]
    print_table(["for", *(name.replace("_", " ") for name in names)], rows)


def console(
    renew: Annotated[bool, typer.Option("--renew", help="The old token stops at once.")] = False,
    state: o.State = o.STATE,
) -> None:
    """Print the token for the console, which coordinate serves at http://127.0.0.1:8480."""
    Ledger(state).close()  # a mistyped folder must not get a token that opens nothing
    print(Token(state).issue(renew))
