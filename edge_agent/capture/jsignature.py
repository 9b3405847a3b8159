"""jSignature's native JSON: a list of strokes, each with an `x` and a `y` list."""

import re

import msgspec
import numpy as np
from msgspec import Struct

from edge_agent.capture.strokes import from_strokes, refuse_over_limit
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature

NAME = "jsignature"


class _Stroke(Struct):
    x: list[float]
    y: list[float]


def recognise(data: bytes) -> bool:
    return bool(re.match(rb'\s*\[\s*\{\s*"[xy]"\s*:\s*\[', data))


def decode(data: bytes) -> PenSignature:
    try:
        strokes = msgspec.json.decode(data, type=list[_Stroke])
    except (ValueError, RecursionError) as error:
        raise CaptureError(f"it is not jSignature data: {error}") from error
    refuse_over_limit(len(strokes))
    if any(len(stroke.x) != len(stroke.y) for stroke in strokes):
        raise CaptureError("a stroke has more x values than y values, or fewer")
    return from_strokes([np.column_stack([stroke.x, stroke.y]) for stroke in strokes])
