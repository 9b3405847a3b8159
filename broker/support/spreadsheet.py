"""CSV files that people open in a spreadsheet."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from broker.support.files import writing_atomically


def as_text(cell: object) -> object:
    """A spreadsheet runs what starts with these signs, and may split a row at semicolons."""
    return re.sub(r"(^|[;,])(?=[\s\"]*[-+=@])", r"\1'", cell) if isinstance(cell, str) else cell


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, private: bool = False
) -> None:
    with writing_atomically(path, private=private) as file:
        # Without the byte-order mark, Excel reads UTF-8 as a code page.
        table = csv.writer(codecs.getwriter("utf-8-sig")(file, "backslashreplace"))
        table.writerow(map(as_text, header))
        table.writerows(map(as_text, row) for row in rows)
