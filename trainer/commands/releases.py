"""releases, and its subcommands. A running coordinator acts on them at once."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from msgspec.structs import asdict, replace

from broker.protocol.credentials import check_name
from broker.support.console import Json, plain, print_json, print_table
from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.release.file import load_release
from trainer.commands import options as o
from trainer.coordinator import rollout
from trainer.coordinator.gate import OVERALL
from trainer.coordinator.ledger import Ledger, open_ledger

app = typer.Typer(help="List, publish and stage the coordinator's releases, and roll back.")

SHOWN_EVENTS = 5

Number = Annotated[int, typer.Argument(min=0, max=2**62, help="As the list shows it.")]


@app.callback(invoke_without_command=True)
def releases(
    context: typer.Context, state: o.State = o.STATE, modality: o.OfModel = None, json: Json = False
) -> None:
    context.obj = state, modality
    if context.invoked_subcommand:
        return
    with closing(open_ledger(state, modality)) as ledger:
        entries, canaries = ledger.releases(), rollout.canaries(ledger)
        stable, newest = rollout.targets(ledger)
        events = ledger.activity.events(SHOWN_EVENTS)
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
    for at, text in reversed(events):
        print(f"{datetime.fromtimestamp(at, UTC):%F %H:%M} UTC: {plain(text)}")


State = Annotated[Path | None, typer.Option("--state", metavar="DIR", help=o.STATE_HELP)]


def _ledger(context: typer.Context, state: Path | None) -> "closing[Ledger]":
    given, modality = context.obj
    return closing(open_ledger(state or given, modality))


@app.command()
def publish(context: typer.Context, file: Path, state: State = None) -> None:
    """Ship a release from export to the fleet, by way of the canaries. Rounds train on from it."""
    release = load_release(file)
    with closing(open_ledger(state or context.obj[0], release.model.spec.modality)) as ledger:
        number = rollout.publish(ledger, release)
        if rollout.needs_trial(ledger):
            where = "a share of the tills. Their results promote it, or roll it back"
        elif rollout.targets(ledger)[0].number < number:
            where = "the canaries, until you promote it"
        else:
            where = "every till"
    print(f"{release.name} is {release.model.spec.modality} release {number}. It goes to {where}.")


@app.command()
def canary(
    context: typer.Context,
    tills: Annotated[list[str] | None, typer.Argument(metavar="NAME...")] = None,
    off: Annotated[bool, typer.Option("--off", help="New releases go to every till.")] = False,
    share: Annotated[
        float | None, typer.Option(help="Of the tills, drawn at random.", show_default="0.1")
    ] = None,
    hours: Annotated[
        float | None, typer.Option(help="The shortest trial.", show_default="24")
    ] = None,
    state: State = None,
) -> None:
    """Choose who gets new releases first: a share, whose results decide, or tills that you name."""
    given = {n: value for n, value in (("share", share), ("hours", hours)) if value is not None}
    if sum(map(bool, (tills, off, given))) != 1:
        raise TillsignError("name the canary tills, or give --off, or give --share and --hours")
    with _ledger(context, state) as ledger:
        held = rollout.staging_of(ledger)
        held = replace(held, share=held.share or rollout.Staging().share)
        staging = rollout.Staging(**asdict(held) | given) if given else None
        if rollout.set_canaries(ledger, [check_name(till) for till in tills or []], staging):
            stable, newest = rollout.targets(ledger)
            print(f"Former canaries go back to the fleet's model, now release {stable.number}.")
            print(f"The newer one waits as release {newest.number}, and rounds train on from it.")
    print(f"New releases go to {'every till' if off or share == 0 else 'the canaries first'}.")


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
