"""W3C InkML, with one trace format for the whole file."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from xml.etree.ElementTree import Element

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.capture import markup, table
from edge_agent.capture.strokes import refuse_over_limit, starts_of
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature, milliseconds

NAME = "inkml"

_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
_VALUE = re.compile(r"""\s*+([!'"]?)\s*+([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[TF*?])""")
_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "himetric": 0.01, "in": 25.4, "pt": 25.4 / 72}


def recognise(data: bytes) -> bool:
    return markup.opens(data, "ink")


def decode(data: bytes) -> PenSignature:
    root = markup.parse(data)
    channels = _channels(root)
    defined = {trace for part in _all(root, "definitions")[:1] for trace in _all(part, "trace")}
    traces = [
        trace
        for trace in _all(root, "trace")
        if (trace.text or "").strip() and trace.get("type") != "penUp" and trace not in defined
    ]
    refuse_over_limit(sum(str(trace.text).count(",") + 1 for trace in traces))
    tick = _tick(channels.get("T"))
    clock = list(channels).index("T") if "T" in channels else None
    strokes = _strokes(traces, len(channels), clock, tick or 1)
    values = np.concatenate([np.empty((0, len(channels))), *strokes])
    column = dict(zip(channels, values.T, strict=True))
    x_unit, y_unit = (_unit(root, channels[name]) for name in "XY")
    x_sign, y_sign = (-1 if channels[name].get("orientation") == "-ve" else 1 for name in "XY")
    return PenSignature(
        np.column_stack([x_sign * column["X"], column["Y"]]),
        starts_of([len(stroke) for stroke in strokes]),
        column["T"] * (tick or 1) if "T" in column else None,
        column.get("F"),
        y_up=y_sign < 0,
        aspect=y_unit / x_unit,
        tick=tick,
    )


def _strokes(traces: list[Element], width: int, clock: int | None, tick: float) -> list[Floats]:
    """In the order of writing. A continuation joins the trace that it names, or the last one."""
    strokes: list[list[Element]] = []
    by_id: dict[str | None, list[Element]] = {}
    for trace in traces:
        if trace.get("continuation") not in ("middle", "end"):
            strokes.append(stroke := [])
        elif (prior := trace.get("priorRef", "").removeprefix("#") or None) in by_id:
            stroke = by_id[prior]
        else:
            raise CaptureError("a trace continues one that does not come before it")
        stroke.append(trace)
        by_id[None] = by_id[trace.get(_XML_ID) or trace.get("id")] = stroke
    # Office groups traces by word, and leaves out an offset of 0. A context has its own origin.
    if len({trace.get("contextRef") for trace in traces} - {None}) < 2 and all(
        "timeOffset" in stroke[0].attrib for stroke in strokes[1:]
    ):
        strokes.sort(key=lambda stroke: _offset(stroke[0]))
    decoded = [_parts(stroke, width) for stroke in strokes]
    if clock is not None:
        timed = zip(chain(*strokes), chain(*decoded), strict=True)
        _apply_offsets([(trace, part[:, clock]) for trace, part in timed], tick)
    return [np.concatenate(parts) for parts in decoded]


def _parts(traces: list[Element], width: int) -> list[Floats]:
    """A continuation's first differences count from the last point of the trace before it."""
    texts = [str(trace.text).strip().rstrip(",") for trace in traces]
    ends = np.cumsum([text.count(",") + 1 for text in texts])
    return np.split(np.array(list(_points(texts, width))), ends[:-1])


def _apply_offsets(clocks: list[tuple[Element, Floats]], tick: float) -> None:
    """Move each trace's times to its timeOffset, unless T runs on from trace to trace."""
    if all(later[0] >= earlier[-1] for (_, earlier), (_, later) in pairwise(clocks)):
        return
    shift = 0.0
    for trace, times in clocks:
        if "timeOffset" in trace.attrib or trace is clocks[0][0]:
            shift = _offset(trace) / tick - times[0]
        times += shift


def _offset(trace: Element) -> float:
    """In milliseconds."""
    if not np.isfinite(offset := table.numbers([trace.get("timeOffset", "0")])[0]):
        raise CaptureError("a trace's timeOffset is not a number")
    return float(offset)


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


def _points(texts: list[str], width: int) -> Iterator[list[float]]:
    """`!` marks a value, `'` a first and `"` a second difference, each until further notice."""
    marks, point, step = ["!"] * width, [0.0] * width, [0.0] * width
    points = (point for text in texts for point in enumerate(text.split(",")))
    for number, (in_trace, written) in enumerate(points):
        at, marks = 0, marks if in_trace else ["!"] * width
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
