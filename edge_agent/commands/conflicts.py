"""conflicts."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import Json, plain, print_json, print_table
from broker.support.files import write_atomically
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.till.conflicts import Side
from edge_agent.till.verifier import Verifier


def conflicts(
    customer: Annotated[str | None, typer.Argument(help="Show this customer's sides.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each side's references as SVG.")
    ] = None,
    keep: Annotated[
        str | None, typer.Option(metavar="SIDE", help="Delete the other sides, at every till.")
    ] = None,
    home: o.Home = None,
    json: Json = False,
) -> None:
    """List the ids under which tills of the group enrolled different people, or settle one."""
    if customer is None and (save or keep is not None):
        raise TillsignError("--save and --keep need a customer")
    with Verifier(o.existing(home)) as till:
        if customer is None:
            _list(till.conflicts(), json)
            return
        if save or keep is None:
            _show(till.sides(customer), save, json)
        if keep is not None:
            till.choose(customer, keep)
            if not json:
                print(f"Kept side {keep}.")


def _list(customers: list[str], json: bool) -> None:
    for customer in customers:
        if json:
            print_json({"customer": customer})
        else:
            print(plain(customer))
    if not (customers or json):
        print("No conflicts.")


def _show(sides: list[Side], folder: Path | None, json: bool) -> None:
    rows = []
    for side in sides:
        for number, drawing in enumerate(side.references, 1):
            if folder:
                file = folder / f"{side.code}-{number}.svg"
                write_atomically(file, drawing.encode(), private=True)
        enrolled = f"{datetime.fromtimestamp(side.enrolled_at, UTC):%Y-%m-%d %H:%M} UTC"
        rows.append([side.code, side.till, enrolled, str(len(side.references)), side.consent])
        if json:
            facts = {"side": side.code, "till": side.till, "enrolled_at": side.enrolled_at}
            print_json(facts | {"references": len(side.references), "consent": side.consent})
    if not json:
        print_table(["side", "till", "enrolled", "references", "consent"], rows)
