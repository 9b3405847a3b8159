"""releases, and its subcommands. A running coordinator acts on them at once."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from broker.protocol.credentials import check_name
from broker.support.console import Json, print_json, print_table
from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from trainer.commands import options as o
from trainer.coordinator import rollout
from trainer.coordinator.gate import OVERALL
from trainer.coordinator.ledger import Ledger, open_ledger

app = typer.Typer(help="List the coordinator's releases, stage them, and roll back.")

Number = Annotated[int, typer.Argument(min=0, max=2**62, help="As the list shows it.")]


@app.callback(invoke_without_command=True)
def releases(
    context: typer.Context, state: o.State = o.STATE, modality: o.OfModel = None, json: Json = False
) -> None:
    context.obj = state, modality
    if context.invoked_subcommand:
        return
    with closing(open_ledger(state, modality)) as ledger:
        entries, canaries = ledger.releases(), ledger.canaries()
        stable, newest = rollout.targets(ledger)
    where = {newest.number: "canaries" if canaries else "waiting", stable.number: "fleet"}
    if json:
        listed = msgspec.to_builtins(entries)
        print_json({"releases": listed, "fleet": stable.number, "canaries": canaries})
        return
    rows = [
        [
            str(entry.number),
            entry.name,
            entry.origin,
            f"{entry.errors[OVERALL]:.2%}" if entry.errors else "-",
            "withdrawn" if entry.withdrawn else where.get(entry.number, ""),
        ]
        for entry in entries
    ]
    print_table(["number", "model", "origin", "validation error", "now"], rows)
    if canaries:
        print(f"canaries: {', '.join(canaries)}")


State = Annotated[Path | None, typer.Option("--state", metavar="DIR", help=o.STATE_HELP)]


def _ledger(context: typer.Context, state: Path | None) -> "closing[Ledger]":
    given, modality = context.obj
    return closing(open_ledger(state or given, modality))


@app.command()
def canary(
    context: typer.Context,
    tills: Annotated[list[str] | None, typer.Argument(metavar="NAME...")] = None,
    off: Annotated[bool, typer.Option("--off", help="New releases go to every till.")] = False,
    state: State = None,
) -> None:
    """From now on, new releases go to these tills alone until they are promoted."""
    if bool(tills) == off:
        raise TillsignError("name the canary tills, or give --off")
    with _ledger(context, state) as ledger:
        if rollout.set_canaries(ledger, [check_name(till) for till in tills or []]):
            stable, newest = rollout.targets(ledger)
            print(f"Former canaries go back to the fleet's model, now release {stable.number}.")
            print(f"The newer one waits as release {newest.number}, and rounds train on from it.")
    print("New releases go to every till." if off else "New releases go to the canaries first.")


@app.command()
def promote(
    context: typer.Context,
    number: Annotated[int | None, typer.Argument(show_default="the newest")] = None,
    state: State = None,
) -> None:
    """Send a canary release to every till."""
    with _ledger(context, state) as ledger:
        print(f"Release {rollout.promote(ledger, number)} goes to every till.")


@app.command()
def rollback(context: typer.Context, number: Number, state: State = None) -> None:
    """Send an older model to every till under a new number, and train on from it."""
    with _ledger(context, state) as ledger:
        issued = rollout.roll_back(ledger, number)
    print(f"Release {number} goes to every till as release {issued}.")


@app.command()
def save(context: typer.Context, number: Number, file: Path, state: State = None) -> None:
    """Write a release to a file, to evaluate it or to use it with --model."""
    with _ledger(context, state) as ledger:
        write_atomically(file, ledger.release_data(number))
