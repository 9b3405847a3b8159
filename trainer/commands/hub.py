"""groups and backup. They work while the hub runs, and it acts on them at once."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from broker.commands import FLEET, Fleet, TillName
from broker.fleet.folder import Folder
from broker.protocol.credentials import check_name
from broker.support.console import Json, print_json, print_table
from broker.support.errors import TillsignError
from trainer.commands import options as o
from trainer.commands.releases import State as LaterState
from trainer.coordinator.backup import back_up
from trainer.coordinator.sharing import overview
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.sharing.overview import Overview, TillState
from trainer.coordinator.sharing.store import RecordStore

app = typer.Typer(help="Show how far each group's tills have come, and allow what waits.")

# A subcommand takes these before or after its name.
LaterFleet = Annotated[
    Path | None, typer.Option("--fleet", metavar="DIR", help="The fleet's folder.")
]


@contextmanager
def _opened(
    context: typer.Context, fleet: Path | None = None, state: Path | None = None
) -> Iterator[tuple[Admissions, RecordStore]]:
    admissions = Admissions(Folder(fleet or context.obj["fleet"]))
    with closing(RecordStore(state or context.obj["state"])) as store:
        yield admissions, store


@app.callback(invoke_without_command=True)
def groups(
    context: typer.Context, fleet: Fleet = FLEET, state: o.State = o.STATE, json: Json = False
) -> None:
    context.obj = {"fleet": fleet, "state": state, "json": json}
    if context.invoked_subcommand:
        return
    with _opened(context) as opened:
        states = Overview(*opened).groups()
    if json:
        print_json({"groups": msgspec.to_builtins(states)})
        return
    rows = [
        [group.name, t.name, str(t.behind), str(t.erasures_behind), _ago(t), _notes(t)]
        for group in states
        for t in group.tills
    ]
    print_table(["group", "till", "behind", "erasures behind", "last heard", "note"], rows)
    if any(till.held for group in states for till in group.tills):
        print("For a held till: tillsign-trainer groups allow NAME COUNT, or revoke it.")


def _ago(till: TillState) -> str:
    if (seconds := till.heard_seconds_ago) is None:
        return "never"
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit} ago"
    return f"{seconds} s ago"


def _notes(till: TillState) -> str:
    notes = {
        "needs an upgrade": till.needs_upgrade,
        "leaving": till.leaving,
        f"held: {till.waiting} changes wait": till.held,
        f"out of room at {till.megabytes:g} MB": till.out_of_room,
        f"{till.allowed} more changes allowed": till.allowed,
    }
    return "; ".join(note for note, applies in notes.items() if applies)


@app.command()
def erasures(
    context: typer.Context,
    erasure: Annotated[
        str | None, typer.Argument(metavar="ID", help="One, as tillsign erase printed it.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Confirmed ones too.")] = False,
    fleet: LaterFleet = None,
    state: LaterState = None,
    json: Json = False,
) -> None:
    """List the erasures that a till has yet to confirm. Exits with 1 if there is one."""
    with _opened(context, fleet, state) as opened:
        found = Overview(*opened).erasures(confirmed_too=every or erasure is not None)
        listed = [one for one in found if erasure in (None, one.erasure)]
    if erasure is not None and not listed:
        raise TillsignError(f"the hub has no erasure {erasure}: its till may be offline, or held")
    if json or context.obj["json"]:
        print_json({"erasures": msgspec.to_builtins(listed)})
    elif listed:
        rows = [
            [e.erasure, e.group, e.by, f"{e.at:%Y-%m-%d %H:%M}", " ".join(e.unconfirmed) or "-"]
            for e in listed
        ]
        print_table(["erasure", "group", "by", "at (UTC)", "yet to confirm"], rows)
    else:
        print("Every till has confirmed every erasure that the hub has.")
    raise typer.Exit(1 if any(one.unconfirmed for one in listed) else 0)


@app.command()
def allow(
    context: typer.Context,
    till: TillName,
    count: Annotated[int, typer.Argument(min=0, max=10**9, help="0 takes a grant back.")],
    fleet: LaterFleet = None,
    state: LaterState = None,
    json: Json = False,
) -> None:
    """Let a till make this many erasures, replacements and fraud holds beyond its day's limit."""
    with _opened(context, fleet, state) as opened:
        overview.allow(*opened, check_name(till), count)
    if json or context.obj["json"]:
        print_json({"till": till, "allowed": count})
    else:
        print(f"{till} may make {count} more changes.")


def backup(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    state: o.State = o.STATE,
    json: Json = False,
) -> None:
    """Copy the hub's state, even while it runs. To restore, use the copy as --state."""
    back_up(state, out)
    if json:
        print_json({"backup": str(out)})
    else:
        print(f"Wrote {out}. Back up the fleet's folder too: it holds the keys.")
