"""W3C InkML, with one trace format for the whole file."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from edge_agent.capture.strokes import refuse_over_limit, starts_of
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature, milliseconds

NAME = "inkml"

_VALUE = re.compile(r"""\s*+([!'"]?)\s*+([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[TF*?])""")
_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "himetric": 0.01, "in": 25.4, "pt": 25.4 / 72}


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise CaptureError("InkML with a DOCTYPE is not read: its entities could expand unbounded")


def recognise(data: bytes) -> bool:
    return data.lstrip().startswith(b"<") and bool(re.search(rb"<(\w+:)?ink[\s>]", data[:8192]))


def decode(data: bytes) -> PenSignature:
    refuse_over_limit(data.count(b"<") // 3)
    try:
        root = ElementTree.fromstring(data.lstrip(), ElementTree.XMLParser(target=_Builder()))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise CaptureError(f"it is not well-formed XML: {error}") from error
    channels = _channels(root)
    defined = {trace for part in _all(root, "definitions")[:1] for trace in _all(part, "trace")}
    texts = [
        trace.text.strip().rstrip(",")
        for trace in _all(root, "trace")
        if trace.text
        and trace.text.strip()
        and trace.get("type") != "penUp"
        and trace not in defined
    ]
    refuse_over_limit(sum(text.count(",") + 1 for text in texts))
    strokes = [list(_points(text, len(channels))) for text in texts]
    values = np.array([point for stroke in strokes for point in stroke]).reshape(-1, len(channels))
    column = dict(zip(channels, values.T, strict=True))
    x_unit, y_unit = (_unit(root, channels[name]) for name in "XY")
    x_sign, y_sign = (-1 if channels[name].get("orientation") == "-ve" else 1 for name in "XY")
    tick = _tick(channels.get("T"))
    return PenSignature(
        np.column_stack([x_sign * column["X"], column["Y"]]),
        starts_of([len(stroke) for stroke in strokes]),
        column["T"] * (tick or 1) if "T" in column else None,
        column.get("F"),
        y_up=y_sign < 0,
        aspect=y_unit / x_unit,
        tick=tick,
    )


def _all(root: Element, name: str) -> list[Element]:
    return root.findall(f".//{{*}}{name}")


def _channels(root: Element) -> dict[str, Element]:
    """By name, in the order of a point's values. Intermittent channels follow, and are unused."""
    formats = [found.findall("{*}channel") for found in _all(root, "traceFormat")]
    if len({tuple(channel.get("name") for channel in listed) for listed in formats}) > 1:
        raise CaptureError("it has several trace formats; save the signature by itself")
    listed = formats[0] if formats else [Element("channel", name=name) for name in "XY"]
    channels = {channel.get("name", ""): channel for channel in listed}
    if not {"X", "Y"} <= set(channels) or not len(channels) == len(listed) <= 32:
        raise CaptureError("its trace format must have X and Y, and up to 32 different channels")
    return channels


def _unit(root: Element, channel: Element) -> float:
    """The length of one step of a channel."""
    for fact in _all(root, "channelProperty"):
        if (fact.get("channel"), fact.get("name")) == (channel.get("name"), "resolution"):
            try:
                steps = float(fact.get("value", ""))
            except ValueError:
                raise CaptureError("a channel's resolution is not a number") from None
            if 1e-9 < steps < 1e9:
                return _MILLIMETRES.get(fact.get("units", "").removeprefix("1/"), 1.0) / steps
    return _MILLIMETRES.get(channel.get("units", ""), 1.0)


def _tick(channel: Element | None) -> float | None:
    unit = None if channel is None else channel.get("units")
    return milliseconds(unit) if unit and unit != "dev" else None


def _points(text: str, width: int) -> Iterator[list[float]]:
    """`!` marks a value, `'` a first and `"` a second difference, each until further notice."""
    marks, point, step = ["!"] * width, [0.0] * width, [0.0] * width
    for number, written in enumerate(text.split(",")):
        at = 0
        for channel in range(width):
            if not (value := _VALUE.match(written, at)):
                raise CaptureError(f"{written.strip()[:40]!r} is not a point of {width} values")
            at, marks[channel] = value.end(), value[1] or marks[channel]
            if value[2] in "TF?" or (value[2], marks[channel]) == ("*", "!"):
                continue
            if marks[channel] == "!":
                point[channel], step[channel] = float(value[2]), float(value[2]) - point[channel]
                continue
            if value[2] != "*":
                step[channel] = float(value[2]) + step[channel] * (marks[channel] == '"')
            point[channel] += step[channel]
        step = step if number else [0.0] * width
        yield point.copy()
