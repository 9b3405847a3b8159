"""What the three commands share: how they start, fail and print."""

import json
import logging
import os
import signal
import sys
import threading
from typing import Annotated, NoReturn

import typer

from broker.support.errors import TillsignError
from broker.support.extras import advice_for

FAILURE = TillsignError.exit_status

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]


def new_app(help: str) -> typer.Typer:
    return typer.Typer(
        help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def run(app: typer.Typer) -> NoReturn:
    """Run a command. No failure exits with 1, which means a rejected signature."""
    if sys.platform == "win32":  # a pipe is cp1252 there, in which most names cannot be written
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in ("broker", "edge_agent", "trainer"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app()
    except Exception as error:
        if os.environ.get("TILLSIGN_DEBUG"):
            logging.exception("failed")
        complain(explain(error))
        sys.exit(error.exit_status if isinstance(error, TillsignError) else FAILURE)
    sys.exit(0)


def explain(error: Exception) -> str:
    if isinstance(error, TillsignError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and (advice := advice_for(error)):
        return advice
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error} (TILLSIGN_DEBUG=1 shows where)"


def complain(message: str) -> None:
    print(f"error: {plain(message)}", file=sys.stderr)


def plain(text: str) -> str:
    """Text that cannot steer a terminal or pass for a second line of output."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(c.ljust(width) for c, width in zip(row, widths, strict=True)).rstrip())


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C and SIGTERM set, for commands that run until told to stop."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
