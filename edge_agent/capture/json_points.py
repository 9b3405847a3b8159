"""Points in JSON: as objects, lists, columns or line segments, in strokes or in one list."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import msgspec
import numpy as np

from edge_agent.arrays import Bools
from edge_agent.capture import table
from edge_agent.capture.columns import from_columns, role_of, roles_in
from edge_agent.capture.strokes import joined, refuse_over_limit, starts_of
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import MAX_POINTS, PenSignature

NAME = "json"
MAX_DEPTH = 8

_SEGMENTS = (("mx", "my", "lx", "ly"), ("x1", "y1", "x2", "y2"))


def opens(data: bytes) -> bool:
    return bool(re.match(rb'\s*(\[\s*([\[\]{"\d-]|null)|\{\s*["}]|".*"\s*$)', data))


def parse(data: bytes) -> Any:
    if len(data) > MAX_POINTS:
        refuse_over_limit(max((data.count(b"[") + data.count(b"{")) // 3, data.count(b",") // 16))
    if b"NaN" in data:  # Python and Dart write it, though JSON has no such word
        data = re.sub(rb"(?<=[:,\[\s])NaN(?=\s*[,\]}])", b"null", data)
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise CaptureError("the JSON is nested too deeply") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise CaptureError(f"the JSON is damaged or cut short: {error}") from error


def recognise(data: bytes) -> bool:
    """JSON with no points may be a wrapper. A CSV's title may begin like JSON."""
    try:
        document = parse(data) if opens(data) else None
    except CaptureError:
        return False
    return any(_drawings(document, "", 0))


def decode(data: bytes) -> PenSignature:
    found = list(_drawings(parse(data), "", 0))
    if not found:
        raise CaptureError("the capture is empty: the JSON holds no points")
    if len(found) > 1:
        places = " and ".join(repr(place[:40]) for place, _ in found[:2])
        raise CaptureError(f"the JSON holds several drawings, at {places}; send one by itself")
    strokes = found[0][1]
    points = list(chain(*strokes))
    starts = starts_of([len(stroke) for stroke in strokes]) if len(strokes) > 1 else None
    first = next(point for point in points if point is not None)
    if isinstance(first, list):
        return from_columns(_unnamed(points), _point, None, starts)
    return _named(points, first, starts)


def _drawings(value: Any, place: str, depth: int) -> Iterator[tuple[str, list[list[Any]]]]:
    """Each list of strokes or of points in a document, with the keys that lead to it."""
    if depth > MAX_DEPTH:
        return
    if (points := _points(value)) is not None:
        yield place, [points]
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _drawings(inner, f"{place}.{key[:40]}", depth + 1)
    elif isinstance(value, list):
        strokes = [_stroke(inner) for inner in value]
        if any(strokes):
            yield place, _whole(value, strokes)
        else:
            for at, inner in enumerate(value):
                yield from _drawings(inner, f"{place}[{at}]", depth + 1)


def _whole(written: list[Any], strokes: list[list[Any] | None]) -> list[list[Any]]:
    for number, (stroke, points) in enumerate(zip(written, strokes, strict=True), 1):
        facts = stroke if isinstance(stroke, dict) else {}
        if facts.get("compositeOperation") == "destination-out" or facts.get("drawMode") is False:
            raise CaptureError("part of it was rubbed out; clear the pad and sign again")
        if points is None and stroke and [] not in facts.values():
            raise CaptureError(f"stroke {number} is not a list of points")
    # A last, empty stroke tells that the file gives its strokes, even where it has only one.
    return [*filter(None, strokes), []]


def _stroke(value: Any) -> list[Any] | None:
    """A stroke's points, which may stand beside its colour and width."""
    if (points := _points(value)) is not None or not isinstance(value, dict):
        return points
    return next(filter(None, map(_points, value.values())), None)


def _points(value: Any) -> list[Any] | None:
    if isinstance(value, dict):
        xs, ys = value.get("x", value.get("X")), value.get("y", value.get("Y"))
        if not (isinstance(xs, list) and isinstance(ys, list)) or not (xs or ys):
            return None
        if len(xs) != len(ys):
            raise CaptureError("a stroke has more x values than y values, or fewer")
        refuse_over_limit(len(xs))
        held = {k: v for k, v in value.items() if isinstance(v, list) and len(v) == len(xs)}
        return [dict(zip(held, row, strict=True)) for row in zip(*held.values(), strict=True)]
    if not isinstance(value, list):
        return None
    return value if _is_point(next((point for point in value if point is not None), None)) else None


def _is_point(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) > 1 and all(isinstance(part, int | float) for part in value[:2])
    if not isinstance(value, dict):
        return False
    plain = [key for key, part in value.items() if not isinstance(part, list | dict)]
    if "x" in plain and "y" in plain:
        return True
    roles = {found[0] for key in _headings(plain) if (found := role_of(key))}
    return {"x", "y"} <= roles or any(set(keys) <= set(plain) for keys in _SEGMENTS)


def _headings(keys: Sequence[str]) -> list[str]:
    """Flutter calls a position dx and dy."""
    renamed = {} if "x" in keys else {"dx": "x", "dy": "y"}
    return [renamed.get(key, key[:40]) for key in keys]


def _point(row: int) -> str:
    return f"point {row + 1}"


def _named(points: list[Any], first: dict[str, Any], starts: Bools | None) -> PenSignature:
    refuse_over_limit(len(points) // 2)
    if (types := set(map(type, points))) != {dict}:
        if types != {dict, type(None)}:
            raise CaptureError("its points are not all written in the same way")
        points = [point or {} for point in points]
    for ends in _SEGMENTS:
        if set(ends) <= set(first):
            xy = table.numbers([point.get(key) for point in points for key in ends]).reshape(-1, 2)
            return joined(xy, np.arange(len(xy)) % 2 == 0)
    keys = list(first)
    index, tick = roles_in(_headings(keys))
    cells = {role: list(map(dict.get, points, repeat(keys[at]))) for role, at in index.items()}
    for role in ("t", "pressure"):
        # A pad gives these for some kinds of pointer only.
        if role in cells and any(points[n].get("x") for n in _nulls(cells[role])):
            del cells[role]
    return from_columns(cells, _point, tick or (None if starts is None else 1.0), starts)


def _nulls(cells: list[Any]) -> list[int]:
    return [row for row, cell in enumerate(cells) if cell is None] if None in cells else []


def _unnamed(points: list[Any]) -> dict[str, Sequence[Any]]:
    """After x and y, a value is read only if nothing else could look like it."""
    refuse_over_limit(len(points) // 2)
    listed = all(isinstance(point, list | None) for point in points)
    if not listed or (width := max(len(point or ()) for point in points)) > 5:
        raise CaptureError("a point is a list of x, y and up to three more values")
    rows = ((*(point or ()), *[None] * width)[:width] for point in points)
    xs, ys, *others = zip(*rows, strict=True)
    cells: dict[str, Sequence[Any]] = {"x": xs, "y": ys}
    drawn = [row for row, x in enumerate(xs) if x not in (None, 0, -1, 65535)]
    for place, column in enumerate(others, 3):
        values = table.numbers([column[row] for row in drawn])
        steps = np.diff(values)
        if np.isnan(values).all() or set(values) <= {0, 1, 2}:
            role = "state"
        elif not steps.any():
            continue
        elif values.min() >= 0 and values.max() <= 1:
            role = "pressure"
        elif np.mean(steps > 0) > 0.5 and np.mean(steps < 0) < 0.05:
            role = "t"
        else:
            role = ""
        if not role or role in cells:
            raise CaptureError(
                f"value {place} of its points may be time, pressure or something else; "
                'name the values, as in {"x": 1, "y": 2, "pressure": 3}'
            )
        cells[role] = column
    return cells
