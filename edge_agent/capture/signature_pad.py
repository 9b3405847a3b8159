"""The browser library signature_pad's `toData()`, versions 2 to 5."""

import re

import msgspec
import numpy as np
from msgspec import Struct

from edge_agent.arrays import Floats
from edge_agent.capture.strokes import refuse_over_limit, starts_of
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature

NAME = "signature-pad"


class _Point(Struct):
    x: float
    y: float
    time: float | None = None
    pressure: float | None = None


class _Stroke(Struct):
    points: list[_Point]
    compositeOperation: str = ""


def recognise(data: bytes) -> bool:
    return bool(re.match(rb"\s*\[\s*(\]|\[|\{(?=.{0,999}\"points\"))", data, re.DOTALL))


def decode(data: bytes) -> PenSignature:
    refuse_over_limit(max(data.count(b"[") - 1, data.count(b'"x"')))
    try:
        groups = msgspec.json.decode(data, type=list[_Stroke | list[_Point]])
    except (ValueError, RecursionError) as error:
        raise CaptureError(f"it is not signature_pad data: {error}") from error
    if any(isinstance(g, _Stroke) and g.compositeOperation == "destination-out" for g in groups):
        raise CaptureError("part of it was rubbed out; clear the pad and sign again")
    strokes = [group.points if isinstance(group, _Stroke) else group for group in groups]
    points = [point for stroke in strokes for point in stroke]
    return PenSignature(
        np.array([(point.x, point.y) for point in points]),
        starts_of([len(stroke) for stroke in strokes]),
        _channel([point.time for point in points]),
        _channel([point.pressure for point in points]),
    )


def _channel(values: list[float | None]) -> Floats | None:
    return None if None in values else np.array(values)
