"""backup, restore, transfer, retention, rotate-key and audit."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import Json, print_json
from edge_agent.commands import options as o
from edge_agent.errors import StoreError, TillsignError
from edge_agent.store import files, rotation
from edge_agent.store.key_file import KEY_VARIABLE, from_hex
from edge_agent.store.store import Store
from edge_agent.till import audit_export
from edge_agent.till import backup as archives
from edge_agent.till import retention as periods
from edge_agent.till.restore import TRANSFER_DAYS, Archive
from edge_agent.till.verifier import find_home

PASSPHRASE_VARIABLE = "TILLSIGN_PASSPHRASE"
NEW_KEY_VARIABLE = "TILLSIGN_NEW_KEY"

ArchiveFile = Annotated[Path, typer.Argument(metavar="FILE", help="Encrypted with a passphrase.")]


def _passphrase(new: bool) -> str:
    """Never an option, which other users could read in the list of processes."""
    if given := os.environ.get(PASSPHRASE_VARIABLE):
        return given
    if not sys.stdin.isatty():
        raise TillsignError(f"set {PASSPHRASE_VARIABLE}, or run this in a terminal")
    return str(typer.prompt("Passphrase", hide_input=True, confirmation_prompt=new))


def backup(file: ArchiveFile, home: o.Home = None) -> None:
    """Write all customers and the audit log to an encrypted file."""
    saved = archives.backup(o.existing(home), file, _passphrase(new=True))
    print(f"Wrote {saved.customers} customers to {file}.")
    for warning in saved.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if saved.left_out:
        raise StoreError(
            f"it lacks what is damaged beyond repair: customer {', '.join(saved.left_out)}; "
            "restore an earlier backup, or replace or erase them"
        )


def restore(
    file: ArchiveFile,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="First move away a store that cannot be used.")
    ] = False,
    home: o.Home = None,
    json: Json = False,
) -> None:
    """Add the customers of a backup or a transfer. It overwrites none, and skips the erased."""
    archive = Archive(file, _passphrase(new=False))
    if set_aside:
        moved = files.set_aside(find_home(home))
        print(f"The old store is in {moved}. Erasing misses it: delete it soon.", file=sys.stderr)
    with Store(find_home(home)) as store:
        counts = archive.restore(store)
    if json:
        print_json(counts)
    else:
        print("Enrolments: " + ", ".join(f"{count} {what}" for what, count in counts.items()) + ".")


def transfer(
    file: ArchiveFile,
    customers: Annotated[list[str], typer.Argument(metavar="CUSTOMER...")],
    remove: Annotated[bool, typer.Option("--remove", help="Then take them off this till.")] = False,
    home: o.Home = None,
) -> None:
    """Write chosen customers to an encrypted file, which another till takes with restore."""
    with Store(o.existing(home)) as store:
        archives.send(store, customers, file, _passphrase(new=True), keep=not remove)
    print(f"Wrote {file}. Within {TRANSFER_DAYS} days, on the other till: tillsign restore")


def retention(
    days: Annotated[
        int | None, typer.Option(min=0, max=36500, help="Set the period. 0 keeps everyone.")
    ] = None,
    receipt_days: Annotated[
        int | None,
        typer.Option(min=1, max=36500, show_default="540", help="Set how long receipts are kept."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase those who are past it.")] = False,
    home: o.Home = None,
) -> None:
    """Erase customers who have not been accepted for this long. The service does so hourly."""
    # Setting a period may be the first thing done on a new till. Erasing never is.
    setting = (days, receipt_days) != (None, None)
    folder = find_home(home) if setting and not yes else o.existing(home)
    if not files.has_store(folder):
        print(f"Making a new store in {folder}.")
    with Store(folder) as store:
        period = periods.retention_days(store) if days is None else days
        kept = receipt_days or periods.receipt_days(store)
        if not yes and (due := len(periods.expired(store, period))):
            raise TillsignError(f"{due} customers are past {period} days; --yes erases them")
        if not yes and (due := len(periods.expired_receipts(store, kept))):
            raise TillsignError(f"{due} receipts are past {kept} days; --yes removes them")
        if days is not None:
            periods.set_retention(store, days)
        if receipt_days:
            periods.set_receipt_days(store, receipt_days)
        erased = periods.erase_expired(store, period) if yes else 0
        removed = periods.remove_expired_receipts(store, kept) if yes else 0
    print(f"Retention: {f'{period} days' if period else 'until erased'}. Erased now: {erased}.")
    print(f"Receipts: {kept} days. Removed now: {removed}.")


def rotate_key(home: o.Home = None) -> None:
    """Encrypt the store with a new key: a new file, or TILLSIGN_NEW_KEY. Stop the service first."""
    given = os.environ.get(NEW_KEY_VARIABLE)
    if os.environ.get(KEY_VARIABLE) and not given:
        raise TillsignError(
            f"the key comes from {KEY_VARIABLE}; put the new one in {NEW_KEY_VARIABLE}"
        )
    with Store(o.existing(home)) as store:
        rotation.rotate_key(store, from_hex(given, NEW_KEY_VARIABLE) if given else None)
        where = f"Set {KEY_VARIABLE} to it." if given else f"It is in {store.database.key_file}."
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
    with Store(o.existing(home)) as store:
        if not check:
            audit_export.export(store, sys.stdout, format is LogFormat.CSV)
            return
        with open(check, encoding="utf-8-sig", errors="replace") as lines:
            same, later = audit_export.check(store, lines)
    print(f"Its {same} entries match the log, which has {later} more.")
