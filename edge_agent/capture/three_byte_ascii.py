"""Payment terminals' 3-byte ASCII. Spaces are data."""

import re

import numpy as np

from edge_agent.arrays import Ints
from edge_agent.capture.strokes import from_strokes, refuse_over_limit
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature

NAME = "3-byte-ascii"

_STROKE = rb"[`-o](?:[ -_]{3})++"
_WHOLE = re.compile(rb"p*+(?:" + _STROKE + rb"p*+)++")


def recognise(data: bytes) -> bool:
    """The alphabet has no line break, so a table never passes."""
    body = _body(data)
    return bool(_WHOLE.fullmatch(body) or re.fullmatch(rb"p?`[ -p]{3,}+", body))


def decode(data: bytes) -> PenSignature:
    refuse_over_limit(len(data) // 5)
    if not _WHOLE.fullmatch(_body(data)):
        raise CaptureError("it is not 3-byte ASCII; is it cut short, or were its spaces trimmed?")
    return from_strokes([_stroke(stroke) for stroke in re.findall(_STROKE, data)])


def _body(data: bytes) -> bytes:
    """Only after a last pen lift can trailing spaces be dropped."""
    return data.rstrip() if data.rstrip().endswith(b"p") else data.rstrip(b"\r\n")


def _stroke(stroke: bytes) -> Ints:
    a, b, c = np.frombuffer(stroke[1:], np.uint8).astype(int).reshape(-1, 3).T - 0x20
    points = np.column_stack([8 * a + c // 8, 8 * b + c % 8])
    points[1:] -= 512 * (points[1:] >= 256)
    points[0] += 512 * np.array(divmod(stroke[0] & 0xF, 4))
    return points.cumsum(axis=0)
