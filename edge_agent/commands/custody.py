"""backup, restore, transfer, retention, rotate-key and audit."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import Json, print_json
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.store import database, rotation
from edge_agent.store.archive import read_archive
from edge_agent.store.cipher import KEY_VARIABLE, from_hex
from edge_agent.till import audit_export
from edge_agent.till import backup as archives
from edge_agent.till.retention import expired, retention_days, set_retention
from edge_agent.till.verifier import Verifier, find_home

PASSPHRASE_VARIABLE = "TILLSIGN_PASSPHRASE"
NEW_KEY_VARIABLE = "TILLSIGN_NEW_KEY"

Archive = Annotated[Path, typer.Argument(metavar="FILE", help="Encrypted with a passphrase.")]


def _passphrase(new: bool) -> str:
    """Never an option, which other users could read in the list of processes."""
    if given := os.environ.get(PASSPHRASE_VARIABLE):
        return given
    if not sys.stdin.isatty():
        raise TillsignError(f"set {PASSPHRASE_VARIABLE}, or run this in a terminal")
    return str(typer.prompt("Passphrase", hide_input=True, confirmation_prompt=new))


def backup(file: Archive, home: o.Home = None) -> None:
    """Write all customers and the audit log to an encrypted file."""
    with Verifier(o.existing(home)) as till:
        print(f"Wrote {archives.backup(till, file, _passphrase(new=True))} customers to {file}.")


def restore(
    file: Archive,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="First move away a store that cannot be used.")
    ] = False,
    home: o.Home = None,
    json: Json = False,
) -> None:
    """Add the customers of a backup or a transfer. It overwrites none, and skips the erased."""
    passphrase = _passphrase(new=False)
    if set_aside:
        for _ in read_archive(file, passphrase):  # nothing moves for a file that cannot be read
            pass
        moved = database.set_aside(find_home(home))
        print(f"The old store is in {moved}. Erasing misses it: delete it soon.", file=sys.stderr)
    with Verifier(home) as till:
        counts = archives.restore(till, file, passphrase)
    if json:
        print_json(counts)
    else:
        print("Enrolments: " + ", ".join(f"{count} {what}" for what, count in counts.items()) + ".")


def transfer(
    file: Archive,
    customers: Annotated[list[str], typer.Argument(metavar="CUSTOMER...")],
    remove: Annotated[bool, typer.Option("--remove", help="Then take them off this till.")] = False,
    home: o.Home = None,
) -> None:
    """Write chosen customers to an encrypted file, which another till takes with restore."""
    with Verifier(o.existing(home)) as till:
        archives.send(till, customers, file, _passphrase(new=True), keep=not remove)
    print(
        f"Wrote {file}. Within {archives.TRANSFER_DAYS} days, on the other till: tillsign restore"
    )


def retention(
    days: Annotated[
        int | None, typer.Option(min=0, max=36500, help="Set the period. 0 keeps everyone.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase those who are past it.")] = False,
    home: o.Home = None,
) -> None:
    """Erase customers who have not been accepted for this long. The service does so hourly."""
    with Verifier(home) as till:
        period = retention_days(till) if days is None else days
        due = expired(till, period)
        if due and not yes:
            raise TillsignError(f"{len(due)} customers are past {period} days; --yes erases them")
        if days is not None:
            set_retention(till, days)
        till.erase(*due, why="retention")
    print(f"Retention: {f'{period} days' if period else 'until erased'}. Erased now: {len(due)}.")


def rotate_key(home: o.Home = None) -> None:
    """Encrypt the store with a new key: a new file, or TILLSIGN_NEW_KEY. Stop the service first."""
    given = os.environ.get(NEW_KEY_VARIABLE)
    if os.environ.get(KEY_VARIABLE) and not given:
        raise TillsignError(
            f"the key comes from {KEY_VARIABLE}; put the new one in {NEW_KEY_VARIABLE}"
        )
    with Verifier(o.existing(home)) as till:
        rotation.rotate_key(
            till.store.database, from_hex(given, NEW_KEY_VARIABLE) if given else None
        )
        where = (
            f"Set {KEY_VARIABLE} to it." if given else f"It is in {till.store.database.key_file}."
        )
    print(f"The store has a new key. {where}")


class LogFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def audit(
    format: Annotated[LogFormat, typer.Option(case_sensitive=False)] = LogFormat.JSONL,
    check: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare an earlier export with the log.")
    ] = None,
    home: o.Home = None,
) -> None:
    """Print the audit log. It fails if the log was tampered with."""
    with Verifier(o.existing(home)) as till:
        if not check:
            audit_export.export(till, sys.stdout, format is LogFormat.CSV)
            return
        with open(check, encoding="utf-8-sig", errors="replace") as lines:
            same, later = audit_export.check(till, lines)
    print(f"Its {same} entries match the log, which has {later} more.")
