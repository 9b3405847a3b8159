"""The audit log as JSON Lines or CSV, and checking such an export."""

import csv
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import zip_longest
from typing import TextIO

from broker.support.spreadsheet import as_text
from edge_agent.errors import StoreError
from edge_agent.store.store import Store

COLUMNS = ("number", "time", "event", "customer", "subject", "actor", "detail", "hash")


def rows(store: Store) -> Iterator[dict[str, object]]:
    """`customer` is looked up now, and is empty for those who were erased."""
    names = {e.record.handle: e.record.customer for e in store.customers}
    for number, (entry, digest) in enumerate(store.audit.entries(), 1):
        when = datetime.fromtimestamp(entry.time, UTC).isoformat(timespec="milliseconds")
        who = names.get(entry.subject, ""), entry.subject, entry.actor
        cells = number, when, entry.event, *who, entry.detail, digest
        yield dict(zip(COLUMNS, cells, strict=True))


def export(store: Store, out: TextIO, as_csv: bool) -> None:
    table = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for row in rows(store):
        if not as_csv:
            out.write(json.dumps(row) + "\n")
            continue
        if row["number"] == 1:
            table.writerow(COLUMNS)
        table.writerow(as_text(str(cell)) for cell in row.values())


def check(store: Store, lines: Iterable[str]) -> tuple[int, int]:
    """How many entries an earlier JSON Lines export has, all as in the log, and how many follow."""
    same = later = 0
    for line, row in zip_longest(filter(str.strip, lines), rows(store)):
        if line is None:
            later += 1
            continue
        try:
            exported = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            raise StoreError(f"entry {same + 1} is not JSON; check a JSON Lines export") from None
        if not row or exported != row | {"customer": row["customer"] or exported.get("customer")}:
            raise StoreError(f"entry {same + 1} differs: the export or the log was changed")
        same += 1
    return same, later
