"""Cayan vector text: `x,y` pairs between carets, up to a tilde."""

import re

import numpy as np

from edge_agent.capture.strokes import PEN_UP, between_lifts, refuse_over_limit
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature

NAME = "vector-text"


def recognise(data: bytes) -> bool:
    return bool(re.match(rb"\s*-?\d+,-?\d+\^", data))


def decode(data: bytes) -> PenSignature:
    refuse_over_limit(data.count(b"^") // 2)
    if not re.fullmatch(rb"(?:\s*+-?\d{1,9},-?\d{1,9}(?:\^|(?=~)))*+\s*~\s*", data):
        raise CaptureError("vector text is x,y pairs between ^, and ends with ~; is it cut short?")
    points = np.array(re.findall(rb"-?\d+", data), int).reshape(-1, 2)
    return between_lifts(points, (points == (0, PEN_UP)).all(axis=1))
