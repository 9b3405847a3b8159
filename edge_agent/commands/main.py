"""The entry point of `tillsign`."""

import gc
import sys
from importlib import import_module

import typer

from broker.support import console

_COMMANDS = {
    "signatures": ("enrol", "verify", "score"),
    "inspection": ("inspect",),
    "customers": ("customers", "consent", "erase"),
    "evidence": ("evidence", "fraud"),
    "conflicts": ("conflicts",),
    "drills": ("drills",),
    "status": ("status",),
    "service": ("serve", "token", "staff"),
    "custody": ("backup", "restore", "transfer", "retention", "rotate_key", "audit"),
    "fleet": ("join", "agent"),
}


def new_app(wanted: str = "") -> typer.Typer:
    """A checkout waits for `verify` to start, so only the wanted command's module is loaded."""
    app = console.new_app("Verify handwritten signatures on this till.")
    app.callback()(lambda: None)  # or a lone command would take the place of the whole program
    for module in [m for m, names in _COMMANDS.items() if wanted in names] or _COMMANDS:
        for name in _COMMANDS[module]:
            app.command()(getattr(import_module(f"edge_agent.commands.{module}"), name))
    return app


def main() -> None:
    app = new_app(*sys.argv[1:2])
    gc.freeze()  # what is loaded so far stays to the end, and need not be searched for garbage
    try:
        console.run(app)
    finally:
        gc.freeze()  # nor need the rest be, at exit
