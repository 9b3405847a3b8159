"""drills."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import Json, print_json, print_table
from edge_agent.capture.read import read_signature
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.signatures.kinds import Modality
from edge_agent.till import drills as drilling
from edge_agent.till.drills import Progress
from edge_agent.till.verifier import Verifier


class Action(StrEnum):
    JOIN = "join"
    ADD = "add"
    WITHDRAW = "withdraw"


def drills(
    action: Annotated[Action | None, typer.Argument(show_default="list")] = None,
    writer: Annotated[str | None, typer.Argument(help="A code, such as s-12.")] = None,
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help="To add.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="WRITER", help="The files are this one's imitations.")
    ] = None,
    image: Annotated[bool, typer.Option("--image", help="Join the drills on paper.")] = False,
    home: o.Home = None,
    json: Json = False,
) -> None:
    """Show what the staff's drills still need, record their consent, add files, or withdraw."""
    if action and not writer:
        raise TillsignError(f"{action} needs a writer's code")
    if bool(files) != (action is Action.ADD) or (by and not files):
        raise TillsignError("add needs files, and only add takes files or --by")
    with Verifier(home if action is Action.JOIN else o.existing(home)) as till:
        if writer and files:
            signatures = [till.usable(read_signature(file)) for file in files]
            drilling.add(till.store, writer, signatures, by)
        elif writer and action is Action.JOIN:
            drilling.join(till.store, writer, Modality.IMAGE if image else Modality.PEN)
        elif writer:
            drilling.withdraw(till.store, writer)
        _show(drilling.progress(till.store), json)


def _show(writers: list[Progress], json: bool) -> None:
    if json:
        print_json({"writers": list(map(asdict, writers))})
        return
    rows = [
        [
            each.writer,
            each.modality,
            "measuring" if each.held_out else "training",
            *map(str, (each.genuine, each.forged, each.sign_now, each.sign_later, each.imitations)),
        ]
        for each in writers
    ]
    needed = "to sign today", "to sign later", "to imitate"
    print_table(["writer", "modality", "used for", "own", "imitations", *needed], rows)
