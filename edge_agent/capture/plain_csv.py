"""The plain pen file: a table with the columns x, y and optionally t, pressure and stroke."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

import numpy as np

from edge_agent.arrays import Bools, Floats, Ints
from edge_agent.capture import table
from edge_agent.capture.columns import from_columns, role_of, roles_in
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import MAX_MAGNITUDE, PenSignature

NAME = "csv"
MAX_TITLE_LINES = 50
MAX_COLUMNS = 256
SEPARATORS = (",", ";", "\t", "|", " ")

_NUMERIC = {"x", "y", "t", "pressure", "stroke"}
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A|##)")  # not a spreadsheet's error
_X_AND_Y = re.compile("(?=.*[xX]).*[yY]")  # spares splitting every row of a file with no header
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_SMALL = re.compile(r"-?\d{1,3}|")


def recognise(data: bytes) -> bool:
    return _find_header(table.lines_of(data[: table.HEAD_BYTES])) is not None


def decode(data: bytes) -> PenSignature:
    lines = table.lines_of(data)
    if (found := _find_header(lines)) is None:
        raise CaptureError("no header row names the columns x and y")
    above, separator, header = found
    index, tick = roles_in(header)
    if separator == "," and (numbers := _bare_numbers(lines[above:], len(header), index)):
        return from_columns(numbers, lambda row: f"line {above + 1 + row}", tick)
    rows = _split(lines[above:], separator)
    held, gaps = _points_among(rows, header)
    if not len(held):
        raise CaptureError("the capture is empty: it has a header and no points")

    def where(row: int) -> str:
        return f"line {above + 1 + held[row]}"

    if len(held) < len(rows):
        rows = [rows[at] for at in held]
    cells = _columns(rows, len(header), index, where)
    for roles in (("x", "y"), ("t",), ("pressure",)):
        _refuse_grouped_digits({r: cells[r] for r in roles if r in cells}, separator, where)
    return from_columns(cells, where, tick, gaps=gaps)


def encode(signature: PenSignature) -> bytes:
    """The file that `decode` reads back as the same strokes, with y downwards."""
    columns = {
        "x": signature.xy[:, 0],
        "y": signature.upright[:, 1],
        "t": signature.time,
        "pressure": signature.pressure,
        "stroke": signature.starts.cumsum() - 1,
    }
    held = {name: values.tolist() for name, values in columns.items() if values is not None}
    rows = [held.keys(), *zip(*held.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def _bare_numbers(lines: list[str], width: int, index: dict[str, int]) -> dict[str, Floats] | None:
    """The columns, if every line is a full row of numbers, as programs write. That is quicker."""
    if not (lines and all(lines) and index.keys() <= _NUMERIC):
        return None
    try:
        values = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        return None
    if values.shape != (len(lines), width) or not np.abs(values).max() < MAX_MAGNITUDE:
        return None
    return {role: values[:, at] for role, at in index.items()}


def _split(lines: Iterable[str], separator: str) -> list[list[str]]:
    """A space as `separator` stands for any white space."""
    if separator == " ":
        return [line.split() for line in lines]
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise CaptureError(f"the file is not a table: {error}") from error


def _find_header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The header's line number, the separator and the headings."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for separator in SEPARATORS if _X_AND_Y.match(line) else ():
            cells = _split([line[: table.HEAD_BYTES]], separator)[0][:MAX_COLUMNS]
            if {"x", "y"} <= {found[0] for cell in cells if (found := role_of(cell[:40]))}:
                return number, separator, cells
    return None


def _points_among(rows: list[list[str]], header: list[str]) -> tuple[Ints, Bools | None]:
    """The rows that are not blank, a comment or the header again; and which follow a blank."""
    if rows and min(rows) > ["-"] and max(rows) < [":"]:  # all begin as numbers do
        return np.arange(len(rows)), None
    blank = np.array([not "".join(row).strip() for row in rows], bool)
    other = [row == header or bool(row and _COMMENT.match(row[0])) for row in rows]
    held = np.flatnonzero(~blank & ~np.array(other, bool))
    return held, np.diff(blank.cumsum()[held], prepend=0) > 0 if blank.any() else None


def _columns(
    rows: list[list[str]], width: int, index: dict[str, int], where: Callable[[int], str]
) -> dict[str, Sequence[str]]:
    if max(map(len, rows)) > width:
        # Decimal commas between commas would otherwise shift every column.
        for at, row in enumerate(rows):
            if "".join(row[width:]).strip():
                raise CaptureError(f"{where(at)} has {len(row)} values for {width} columns")
        rows = [row[:width] for row in rows]
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    wanted = {at: column for at, column in columns if at in index.values()}
    if missing := [role for role, at in index.items() if at not in wanted]:
        raise CaptureError(f"{where(0)} has no value for {missing[0]}")
    return {role: wanted[at] for role, at in index.items()}


def _refuse_grouped_digits(
    cells: dict[str, Sequence[str]], separator: str, where: Callable[[int], str]
) -> None:
    """`987` beside `1.234` may mean 1234, and the wrong guess would distort the signature."""
    if separator == "," and not any("," in "".join(column) for column in cells.values()):
        return
    grouped, small = None, False
    for role, column in cells.items():
        for row, cell in enumerate(map(str.strip, column)):
            if _SMALL.fullmatch(cell):
                small = small or bool(cell)
            elif _GROUPED.fullmatch(cell) and (separator != "," or "," in cell):
                grouped = grouped or f"{where(row)}: {role} is {cell!r}"
            else:
                return
    if grouped and small:
        raise CaptureError(
            f"{grouped}, which may have decimals or a thousands separator; "
            "save the file without thousands separators, or with fixed decimals"
        )
