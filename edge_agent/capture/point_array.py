"""UnifiedPOS and Worldpay point arrays: pairs of 16-bit numbers, raw or in base64."""

import base64
from dataclasses import dataclass

import numpy as np

from edge_agent.capture.strokes import PEN_UP, between_lifts
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature


@dataclass(frozen=True)
class PointArray:
    NAME: str
    dtype: str

    def recognise(self, data: bytes) -> bool:
        """Never: the bytes do not say their order."""
        return False

    def decode(self, data: bytes) -> PenSignature:
        if len(raw := _raw(data)) % 4:
            raise CaptureError("a point array has 4 bytes for each point; is it cut short?")
        points = np.frombuffer(raw, self.dtype).reshape(-1, 2)
        return between_lifts(points, (points == PEN_UP).all(axis=1))


LITTLE_ENDIAN = PointArray("point-array-le", "<u2")
BIG_ENDIAN = PointArray("point-array-be", ">u2")


def resembles(data: bytes) -> bool:
    return b"\xff" * 4 in _raw(data)


def _raw(data: bytes) -> bytes:
    try:
        return base64.b64decode(b"".join(data.split()), validate=True)
    except ValueError:
        return data
