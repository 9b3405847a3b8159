"""Strokes of whole numbers, written in each pad format from its description."""

import base64
import json
import string
import struct
from itertools import pairwise

import numpy as np

_ALPHABET = string.digits + string.ascii_letters


def _steps(stroke):
    return np.diff(stroke, axis=0, prepend=0)


def _base30_run(steps):
    text, sign = "", 1
    for step in steps:
        if step * sign < 0:
            text, sign = text + "ZY"[int(step > 0)], -sign
        first, *rest = (int(digit, 30) for digit in np.base_repr(abs(step), 30))
        text += _ALPHABET[first] + "".join(_ALPHABET[30 + digit] for digit in rest)
    return text


def _topaz_0(strokes):
    firsts = np.cumsum([0, *map(len, strokes)])
    lines = [firsts[-1], len(strokes), *(f"{x} {y}" for s in strokes for x, y in s), *firsts[:-1]]
    return "".join(f"{line}\r\n" for line in lines).encode().hex().upper()


def _topaz_1(strokes):
    parts = (
        struct.pack("<3H", len(s), *s[0]) + _steps(s)[1:].astype("i1").tobytes() for s in strokes
    )
    return (struct.pack("<H", len(strokes)) + b"".join(parts) + b"\0\0").hex()


def _three_byte(stroke):
    x, y = stroke[0]
    triples = ((dx // 8, dy // 8, dx % 8 * 8 + dy % 8) for dx, dy in _steps(stroke) % 512)
    return chr(0x60 + x // 512 * 4 + y // 512) + "".join(chr(32 + v) for t in triples for v in t)


def _point_array(strokes, order):
    return b"".join(b"\xff" * 4 + np.array(s, order + "u2").tobytes() for s in strokes)


def _inkml(strokes):
    def trace(stroke):
        (x, y), *steps = _steps(stroke)
        return ",".join([f"{x} {y}", *(f"'{dx}'{dy}" for dx, dy in steps)])

    traces = "".join(f"<traceGroup><trace>{trace(s)}</trace></traceGroup>" for s in strokes)
    return f'\ufeff<ink xmlns="http://www.w3.org/2003/InkML">{traces}</ink>'


def _points(stroke):
    return [{"x": x, "y": y} for x, y in stroke]


def _nibbles(data):
    return bytes(0x30 + half for byte in data for half in divmod(byte, 16))


def _flutter(stroke):
    first, *middle, last = stroke if len(stroke) > 2 else [stroke[0], *stroke]
    return [[*first, "tap"], *([*point, "move"] for point in middle), [*last, "tap"]]


def _svg(shapes):
    doctype = '<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd">'
    return f'{doctype}<svg><rect fill="white"/><g stroke="black" fill="none">{shapes}</g></svg>'


def _pairs(stroke):
    return " ".join(f"{x},{y}" for x, y in stroke)


_WRITERS = {
    "csv": lambda ss: (
        "X;Y;Stroke\n" + "".join(f"{x};{y};{n}\r\n" for n, s in enumerate(ss) for x, y in s)
    ),
    "signature-pad": lambda ss: json.dumps([{"color": "black", "points": _points(s)} for s in ss]),
    "signature-pad v2": lambda ss: json.dumps(list(map(_points, ss))),
    "jsignature": lambda ss: json.dumps(
        [dict(zip("xy", np.transpose(s).tolist(), strict=True)) for s in ss]
    ),
    "jsignature-base30": lambda ss: (
        "data:image/jsignature;base30,"
        + "_".join(_base30_run(run) for s in ss for run in _steps(s).T)
    ),
    "topaz": _topaz_0,
    "topaz mode 1": _topaz_1,
    "3-byte-ascii": lambda ss: "p".join(map(_three_byte, ss)) + "p",
    "point-array-le": lambda ss: _point_array(ss, "<"),
    "point-array-be": lambda ss: _point_array(ss, ">"),
    "point-array-be base64": lambda ss: base64.b64encode(_point_array(ss, ">")),
    "point-array-le nibbles": lambda ss: _nibbles(_point_array(ss, "<")),
    "point-array-le decimals": lambda ss: "".join(f"{b:03}" for b in _point_array(ss, "<")),
    "point-array-le hex": lambda ss: _point_array(ss, "<").hex(" ").upper(),
    "point-array-le string": lambda ss: _point_array(ss, "<").decode("latin-1"),
    "point-array-le utf-16": lambda ss: _point_array(ss, "<").decode("latin-1").encode("utf-16"),
    "point-array-le wide": lambda ss: _point_array(ss, "<").decode("latin-1").encode("utf-16-le"),
    "json lines": lambda ss: json.dumps({"width": 600, "size": [6, 4], "lines": ss}),
    "json nulls": lambda ss: json.dumps([p for s in ss for p in [*_points(s), None]]),
    "vector-text": lambda ss: "".join(f"{x},{y}^" for s in ss for x, y in [*s, (0, 65535)]) + "~",
    "inkml": _inkml,
}
NAMES = list(_WRITERS)
# These merge points that repeat, and so give back only the strokes of a real hand.
DRAWINGS = {
    "flutter": lambda ss: json.dumps([point for s in ss for point in _flutter(s)]),
    "flutter indices": lambda ss: json.dumps(
        [{"dx": x, "dy": y, "type": int(k == "move")} for s in ss for x, y, k in _flutter(s)]
    ),
    "segments": lambda ss: json.dumps(
        [
            {"lx": lx, "ly": ly, "mx": mx, "my": my}
            for s in ss
            for (mx, my), (lx, ly) in pairwise([s[0], *s])
        ]
    ),
    "polylines": lambda ss: _svg("".join(f'<polyline points="{_pairs(s)}"/>' for s in ss)),
    "one relative path": lambda ss: _svg(
        '<path d="' + "".join(f"M{_pairs(s[:1])}l{_pairs(_steps(s)[1:])}" for s in ss) + '"/>'
    ),
    "a path for each curve": lambda ss: _svg(
        "".join(
            f'<path d="M {_pairs([a])} C {_pairs(np.linspace(a, b, 4)[1:])}"/>'
            for s in ss
            for a, b in pairwise(s)
        )
    ),
}


def encode(name, strokes):
    """The bytes, and the format to name where content cannot tell it."""
    data = _WRITERS[name](strokes)
    format = name.split()[0] if name.startswith("point-array") else None
    return data.encode() if isinstance(data, str) else data, format
