"""Text tables of numbers, which most pen formats are."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import MAX_POINTS

Row = tuple[int, list[str]]
"""A line number and the cells on that line."""

SEPARATORS = (",", ";", "\t", "|", " ")
MAX_LINES = 3 * MAX_POINTS  # leaves room for blank rows
HEAD_BYTES = 8192  # what is read to recognise a format


def lines_of(data: bytes) -> list[str]:
    if data.count(b"\n") > MAX_LINES:
        raise CaptureError(f"the file has too many lines; the limit is {MAX_POINTS:,} points")
    return data.decode("utf-8-sig", errors="replace").splitlines()


def split(lines: Iterable[str], separator: str, first_line: int = 1) -> list[Row]:
    """The rows that hold anything. A space as `separator` stands for any white space."""
    if separator == " ":
        cells: Iterable[list[str]] = (line.split() for line in lines)
    else:
        cells = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [(n, row) for n, row in enumerate(cells, first_line) if "".join(row).strip()]
    except csv.Error as error:
        raise CaptureError(f"the file is not a table: {error}") from error


def columns(rows: Sequence[Row], index: Mapping[str, int]) -> dict[str, list[str]]:
    """The cells at each name's index."""
    held = list(zip(*(cells for _, cells in rows), strict=False))
    for name, at in index.items():
        if at >= len(held):
            line = next(n for n, cells in rows if len(cells) <= at)
            raise CaptureError(f"line {line} has no value for {name}")
    return {name: list(map(str.strip, held[at])) for name, at in index.items()}


def numbers(rows: Sequence[Row], cells: list[str], name: str) -> Floats:
    """One column as finite numbers, written with a decimal point or a decimal comma."""
    try:
        values = np.array(list(map(float, cells)))
    except ValueError:
        values = np.array([_number(cell) for cell in cells])
    if not (finite := np.isfinite(values)).all():
        bad = int(finite.argmin())
        raise CaptureError(
            f"line {rows[bad][0]}: {name} is {cells[bad][:40]!r}, which is not a finite number"
        )
    return values


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def matrix(lines: Sequence[str], widths: tuple[int, ...]) -> Floats:
    """Rows of numbers between white space, as machines write them."""
    if not any(map(str.strip, lines)):
        raise CaptureError("the capture is empty: it holds no points")
    try:
        values = np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError as error:
        raise CaptureError(f"the rows are not all numbers: {str(error).split(';')[0]}") from error
    if values.shape[1] not in widths:
        expected = " or ".join(map(str, widths))
        raise CaptureError(f"the rows have {values.shape[1]} values, not {expected}")
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise CaptureError(f"point {finite.argmin() + 1} has a value that is NaN or infinite")
    return values


def integer_widths(data: bytes) -> list[int]:
    """How many cells each of the first two rows has; empty unless all are whole numbers."""
    rows = [cells for _, cells in split(lines_of(data[:HEAD_BYTES])[:8], " ")][:2]
    whole = all(re.fullmatch(r"-?\d+", cell) for cells in rows for cell in cells)
    return [len(cells) for cells in rows] if whole else []


def touching(pressure: Floats) -> tuple[Bools, Bools]:
    """For pads that report hovering as pressure 0: the points on the pad, and stroke starts."""
    down = pressure > 0
    return down, down & ~np.append(False, down[:-1])
