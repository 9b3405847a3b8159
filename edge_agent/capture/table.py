"""Text tables of numbers, which most pen formats are."""

import codecs
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import MAX_POINTS

MAX_LINES = 3 * MAX_POINTS  # leaves room for blank rows
HEAD_BYTES = 8192  # what is read to recognise a format

Cells = Sequence[Any] | Floats
"""A column as it was written, or as numbers already."""


def lines_of(data: bytes) -> list[str]:
    if len(data) > MAX_LINES and max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise CaptureError(f"the file has too many lines; the limit is {MAX_POINTS:,} points")
    return data.removeprefix(codecs.BOM_UTF8).decode(errors="replace").splitlines()


def numbers(cells: Cells) -> Floats:
    """A column, written with a decimal point or a decimal comma. NaN where it has no number."""
    if isinstance(cells, np.ndarray):
        return cells
    try:
        return np.fromiter(map(float, cells), float, len(cells))
    except (ValueError, TypeError, OverflowError):
        return np.fromiter(map(_number, cells), float, len(cells))


def _number(cell: object) -> float:
    try:
        return float(str(cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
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
    rows = [cells for line in lines_of(data[:HEAD_BYTES])[:8] if (cells := line.split())][:2]
    whole = all(re.fullmatch(r"-?\d+", cell) for cells in rows for cell in cells)
    return [len(cells) for cells in rows] if whole else []


def touching(pressure: Floats) -> tuple[Bools, Bools]:
    """For pads that report hovering as pressure 0: the points on the pad, and stroke starts."""
    down = pressure > 0
    return down, down & ~np.append(False, down[:-1])
