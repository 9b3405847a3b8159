"""The plain pen file: a table with the columns x, y and optionally t, pressure and stroke."""

import re
from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.capture import table
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature, milliseconds

NAME = "csv"
MAX_TITLE_LINES = 50
LIFT_MS = 60.0  # with no stroke column, a gap this long and well above the usual one is a lift

_COLUMNS = {"x": "x", "y": "y", "pressure": "pressure", "stroke": "stroke"}
_COLUMNS |= dict.fromkeys(("t", "time", "timestamp"), "t")
_HEADING = re.compile(r"([a-z]+)(?:[ _]*[(\[]([^)\]]*)[)\]]|[ _](ms|s|us|ns|px|mm|id))?")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A|##)")  # not a spreadsheet's error
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_SMALL = re.compile(r"-?\d{1,3}")


def recognise(data: bytes) -> bool:
    return _find_header(table.lines_of(data[: table.HEAD_BYTES])) is not None


def decode(data: bytes) -> PenSignature:
    lines = table.lines_of(data)
    found = _find_header(lines)
    if found is None:
        raise CaptureError("no header row names the columns x and y")
    line, separator, header = found
    index, tick = _columns(header)
    values = _values(table.split(lines[line:], separator, line + 1), separator, header, index)
    time = values["t"] * (tick or 1) if "t" in values else None
    pressure = values.get("pressure")
    keep, starts = _strokes(len(values["x"]), values.get("stroke"), time, pressure)
    return PenSignature(
        np.column_stack([values["x"], values["y"]])[keep],
        starts[keep],
        None if time is None else time[keep],
        None if pressure is None else pressure[keep],
        tick=tick,
    )


def _values(
    everything: list[table.Row], separator: str, header: list[str], index: dict[str, int]
) -> dict[str, np.ndarray]:
    rows = [
        row
        for row in everything
        if row[1] != header and not (row[1][0][:1] == "#" and _COMMENT.match(row[1][0]))
    ]
    if not rows:
        raise CaptureError("the capture is empty: it has a header and no points")
    _refuse_extra_cells(rows, len(header))
    cells = table.columns(rows, index)
    for names in (("x", "y"), ("t",), ("pressure",)):
        _refuse_grouped_digits(rows, {n: cells[n] for n in names if n in cells}, separator)
    return {
        name: np.array(column, object) if name == "stroke" else table.numbers(rows, column, name)
        for name, column in cells.items()
        if name in "xy" or any(column)
    }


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


def _heading(cell: str) -> tuple[str | None, str | None]:
    """The column that a heading such as `Time (ms)` names, and its unit."""
    match = _HEADING.fullmatch(cell.strip().lower())
    return (_COLUMNS.get(match[1]), match[2] or match[3]) if match else (None, None)


def _find_header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The header's line number, the separator and the headings."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for separator in table.SEPARATORS:
            for _, cells in table.split([line[: table.HEAD_BYTES]], separator):
                if {"x", "y"} <= {_heading(cell)[0] for cell in cells}:
                    return number, separator, cells
    return None


def _columns(header: Sequence[str]) -> tuple[dict[str, int], float | None]:
    """Where each known column is, and how many milliseconds a unit of time has, if it says."""
    index: dict[str, int] = {}
    tick = None
    for at, (name, unit) in enumerate(map(_heading, header)):
        if name is None:
            continue
        if name in index:
            raise CaptureError(f"two columns give {name}: {header[index[name]]!r}, {header[at]!r}")
        index[name] = at
        if name == "t" and unit:
            tick = milliseconds(unit)
    return index, tick


def _refuse_extra_cells(rows: Sequence[table.Row], width: int) -> None:
    """Decimal commas between commas would otherwise shift every column."""
    for line, cells in rows:
        if len(cells) > width and "".join(cells[width:]).strip():
            raise CaptureError(f"line {line} has {len(cells)} values for {width} columns")


def _refuse_grouped_digits(
    rows: Sequence[table.Row], cells: dict[str, list[str]], separator: str
) -> None:
    """`987` beside `1.234` may mean 1234, and the wrong guess would distort the signature."""
    if separator == "," and not any("," in "".join(column) for column in cells.values()):
        return
    grouped, small = None, False
    for name, column in cells.items():
        for (line, _), cell in zip(rows, column, strict=True):
            if _SMALL.fullmatch(cell):
                small = True
            elif _GROUPED.fullmatch(cell) and (separator != "," or "," in cell):
                grouped = grouped or f"line {line}: {name} is {cell!r}"
            else:
                return
    if grouped and small:
        raise CaptureError(
            f"{grouped}, which may have decimals or a thousands separator; "
            "save the file without thousands separators, or with fixed decimals"
        )


def _strokes(
    count: int, labels: np.ndarray | None, time: Floats | None, pressure: Floats | None
) -> tuple[Bools, Bools]:
    """The rows that are on the pad, and those that start a stroke."""
    keep, starts = np.ones(count, bool), np.zeros(count, bool)
    if labels is not None:
        # A blank cell continues the stroke above it, as under a merged cell.
        at = np.flatnonzero(labels != "")
        starts[at] = np.append(True, labels[at[1:]] != labels[at[:-1]])
        return keep, starts
    if pressure is not None and pressure.max() > 0:
        keep, starts = table.touching(pressure)
    if time is not None and (steps := np.diff(time)).max(initial=0) > 0:
        # In usual steps, so that the strokes are right whatever the unit turns out to be.
        usual = float(np.median(steps[steps > 0]))
        starts[1:] |= steps > usual * (max(LIFT_MS / usual, 3) if 1 <= usual < 500 else 4)
    return keep, starts
