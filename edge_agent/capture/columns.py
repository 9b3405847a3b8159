"""Named columns to strokes. CSV and JSON both end here, so they follow the same rules."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.capture import table
from edge_agent.capture.lifts import after_lifts, are_jumps, lift_marks
from edge_agent.capture.pen_state import read_state
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import MAX_MAGNITUDE, PenSignature, milliseconds

LIFT_MS = 60.0  # where nothing marks strokes, a gap this long and well above the usual is a lift

# For each role, its headings in order of preference, in lower case and with no spaces.
_HEADINGS = {
    "x": ("x", "(pos|position|point|pen|coord)x|x(pos|position|coord|coordinate)", "offsetx"),
    "y": ("y", "(pos|position|point|pen|coord)y|y(pos|position|coord|coordinate)", "offsety"),
    "t": ("t|time|timestamp", "ts|elapsed|elapsedtime|eventtime"),
    "pressure": ("pressure", "penpressure|force", "p"),
    "stroke": ("stroke|strokeid", "stroke(index|idx|no|num|number)"),
    "down": ("(is)?pendown", "(is|in|pen)?(down|contact|touching|drawing)|tip|tipswitch"),
    "up": ("(is)?penup", "(is|in|pen)?(up|air|lift|lifted|hover|hovering)"),
    "state": (
        "(pen|button|touch)(state|status)|pen",
        "(event|point)type|event|action|phase",
        "type|kind",
        "state|status|buttons?|touch",
    ),
}
_UNIT = re.compile(r"(.*?)(?:[ _]*[(\[]([^)\]]*)[)\]]|[ _](ms|s|us|ns|px|mm)|(?<=[e-p])(ms))?")
_MISSING = {"", "nan", "na", "n/a", "null", "none"}


@lru_cache(1024)
def role_of(heading: str) -> tuple[str, int, str | None] | None:
    """What a heading such as `Time (ms)` holds, its place in the order of preference, its unit."""
    if not (match := _UNIT.fullmatch(heading.strip().lower())):
        return None
    name = re.sub(r"[ _#.?-]", "", match[1])
    for role, patterns in _HEADINGS.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, name):
                return role, rank, match[2] or match[3] or match[4]
    return None


def roles_in(header: Sequence[str]) -> tuple[dict[str, int], float | None]:
    """Where each role's column is, and how many milliseconds a unit of time has, if it says."""
    known = sorted(
        (*found[:2], at, found[2])
        for at, name in enumerate(header)
        if (found := role_of(name[:40]))
    )
    index: dict[str, int] = {}
    tick, best = None, 0
    for role, rank, at, unit in known:
        if role not in index:
            index[role], best = at, rank
            tick = milliseconds(unit) if role == "t" and unit else tick
        elif rank == best == 0:
            raise CaptureError(f"two columns give {role}: {header[index[role]]!r}, {header[at]!r}")
    return index, tick


def from_columns(
    cells: Mapping[str, table.Cells],
    where: Callable[[int], str],
    tick: float | None,
    starts: Bools | None = None,
    gaps: Bools | None = None,
) -> PenSignature:
    """`cells` holds a column for each role, and `where` names a row in an error.

    `starts` gives the strokes if the file's structure does. `gaps` marks rows after a blank line.
    """
    xy = np.array([table.numbers(cells["x"]), table.numbers(cells["y"])]).T
    lifted = _lifts(xy, cells, where)
    keep, marked = ~lifted, after_lifts(lifted)
    if starts is None and "stroke" in cells:
        starts = _labelled(cells["stroke"])
    for role in ("down", "up", "state"):
        if role not in cells or not keep.any():
            continue
        rows = np.flatnonzero(keep)
        if state := read_state([cells[role][row] for row in rows.tolist()], role, xy[rows]):
            starts = np.zeros_like(keep) if starts is None else starts.copy()
            starts[rows] |= state[1]
            keep[rows] = state[0]
            break
    time, pressure = (_channel(cells, role, keep, where) for role in ("t", "pressure"))
    time = None if time is None else time * (tick or 1)
    if starts is None:
        if pressure is not None and pressure[keep].max(initial=0) > 0:
            down, landed = table.touching(pressure)
            keep, marked = keep & down, marked | landed
        if time is not None and not lifted.any():
            marked |= _pauses(time)
        if gaps is not None and are_jumps(xy[keep], gaps[keep]):
            marked |= gaps
    starts = marked if starts is None else marked | starts
    if keep.all():
        return PenSignature(xy, starts, time, pressure, tick=tick)
    return PenSignature(
        xy[keep],
        np.diff(starts.cumsum()[keep], prepend=-1) > 0,
        None if time is None else time[keep],
        None if pressure is None else pressure[keep],
        tick=tick,
    )


def _lifts(xy: Floats, cells: Mapping[str, table.Cells], where: Callable[[int], str]) -> Bools:
    """The rows that are no points: those with neither x nor y, and those at a lift's mark."""
    if np.abs(xy).max() < MAX_MAGNITUDE:
        return lift_marks(xy)
    pairs = zip(cells["x"], cells["y"], strict=True)
    lifted = np.array([_missing(x) and _missing(y) for x, y in pairs])
    for axis, role in enumerate("xy"):
        _refuse_unless_finite(xy[:, axis], ~lifted, cells[role], role, where)
    lifted[~lifted] = lift_marks(xy[~lifted])
    return lifted


def _missing(cell: object) -> bool:
    return str(cell).strip().lower() in _MISSING


def _channel(
    cells: Mapping[str, table.Cells], role: str, keep: Bools, where: Callable[[int], str]
) -> Floats | None:
    if role not in cells:
        return None
    values = table.numbers(cells[role])
    if np.abs(values).max() < MAX_MAGNITUDE:
        return values
    if all(_missing(cells[role][row]) for row in np.flatnonzero(keep).tolist()):
        return None
    _refuse_unless_finite(values, keep, cells[role], role, where)
    return values


def _refuse_unless_finite(
    values: Floats, rows: Bools, cells: table.Cells, role: str, where: Callable[[int], str]
) -> None:
    if (bad := rows & ~(np.abs(values) < MAX_MAGNITUDE)).any():
        row = int(bad.argmax())
        if not (cell := "" if cells[row] is None else str(cells[row]).strip()):
            raise CaptureError(f"{where(row)} has no value for {role}")
        cause = "too large" if np.isfinite(values[row]) else "not a finite number"
        raise CaptureError(f"{where(row)}: {role} is {cell[:40]!r}, which is {cause}")


def _labelled(labels: table.Cells) -> Bools | None:
    """A blank cell continues the stroke above it, as under a merged cell."""
    if isinstance(labels, np.ndarray):
        return np.concatenate([[True], labels[1:] != labels[:-1]])
    starts, last, row = np.zeros(len(labels), bool), None, 0
    for label, run in groupby(labels):
        if not _missing(label):
            starts[row], last = str(label).strip() != last, str(label).strip()
        row += len(list(run))
    return None if last is None else starts


def _pauses(time: Floats) -> Bools:
    """In usual steps, so that the strokes are right whatever the unit turns out to be."""
    steps = np.diff(time, prepend=time[:1])
    usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
    return steps > usual * (max(LIFT_MS / usual, 3) if 1 <= usual < 500 else 4)
