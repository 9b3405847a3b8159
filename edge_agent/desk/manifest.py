"""Read a manifest: a CSV that names a customer and a file in each row."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edge_agent.errors import TillsignError

MAX_BYTES = 64 * 2**20
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_HEADINGS = {
    **{name: name for name in ("customer", "file", "page", "region", "transaction", "consent")},
    "customerid": "customer",
    "filename": "file",
    "filepath": "file",
}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


class Row(NamedTuple):
    """The cells are text, and empty where the manifest has no such column."""

    line: int
    customer: str
    file: str
    page: str = ""
    region: str = ""
    transaction: str = ""
    consent: str = ""
    problem: str = ""
    """Why the row cannot be used."""


def read_manifest(path: Path) -> list[Row]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise TillsignError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB; split it")
    text = data.decode(json.detect_encoding(data), errors="replace")
    lines = io.StringIO(text, newline=None).readlines()
    above, separator, header = _find_header(path, lines)
    names = _names(header)
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise TillsignError(f"{path} has two columns for {twice[0]}")
    rows = [
        _row(line, names, cells)
        for line, cells in _records(lines, above, separator)
        if any(cells) and cells != header and not (cells[0][:1] == "#" and len(cells) == 1)
    ]
    if not rows:
        raise TillsignError(f"{path} has a header and no rows")
    return rows


def locate(folder: Path, file: str) -> Path:
    """A manifest's paths start from its own folder, and may have been written on Windows."""
    for spelling in (file, file.replace("\\", "/")):
        if os.path.isfile(path := folder / os.path.expanduser(spelling)):
            return path
    raise TillsignError(f"{folder / file}: there is no such file")


def _names(header: list[str]) -> list[str | None]:
    return [_HEADINGS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in header]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, the separator and the headings."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            if {"customer", "file"} <= set(_names(cells := _alone(line, separator))):
                return number, separator, cells
    raise TillsignError(
        f"{path} is not a manifest: save it as CSV, with a header row that names customer and file"
    )


def _records(lines: list[str], at: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell may span lines, but a stray quote must not swallow the rows after it."""
    while at < len(lines):
        rest = map(lines.__getitem__, range(at, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, length = [cell.strip() for cell in next(reader)], reader.line_num
        except csv.Error:
            cells, length = _alone(lines[at], separator), 1
        yield at + 1, cells
        at += length


def _alone(line: str, separator: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(cells)]


def _row(line: int, names: list[str | None], cells: list[str]) -> Row:
    named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
    row = Row(line, **{"customer": "", "file": ""} | named)
    if any(cells[len(names) :]):
        problem = f"it has {len(cells)} values for {len(names)} columns; put text in quotes"
    elif not (row.customer and row.file):
        problem = f"it names no {'file' if row.customer else 'customer'}"
    elif "\N{REPLACEMENT CHARACTER}" in "".join(named.values()):
        problem = "it is not UTF-8; save the manifest as CSV UTF-8"
    elif _ROUNDED.fullmatch(row.customer):
        problem = f"a spreadsheet has rounded the id to {row.customer}; format the column as text"
    else:
        return row
    return row._replace(problem=problem)
