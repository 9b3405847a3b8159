"""Topaz SigString: hexadecimal text, in compression mode 0 or 1, not encrypted."""

import re
import struct

import numpy as np

from edge_agent.capture.strokes import from_strokes, refuse_over_limit
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature

NAME = "topaz"
MAX_TRAILER = 128  # bytes of settings that may follow the strokes


def recognise(data: bytes) -> bool:
    return bool(re.fullmatch(rb"[0-9A-Fa-f]{8}[0-9A-Fa-f\r\n]*+", data.strip()))


def decode(data: bytes) -> PenSignature:
    try:
        raw = bytes.fromhex("".join(data.decode("ascii").split()))
    except ValueError as error:
        raise CaptureError(
            "a SigString is pairs of hexadecimal digits; is it cut short?"
        ) from error
    return _mode_0(raw) if re.match(rb"\d+\r\n\d+\r\n", raw) else _mode_1(raw)


def _mode_0(raw: bytes) -> PenSignature:
    """Lines: the point count, the stroke count, the points, and each stroke's first index."""
    try:
        count, strokes, *values = (np.int32(word) for word in raw.decode("ascii").split())
    except (ValueError, OverflowError) as error:
        raise CaptureError("the SigString holds something that is not a number") from error
    firsts = values[2 * int(count) :]
    if len(values) != 2 * int(count) + int(strokes) or not all(0 <= at < count for at in firsts):
        raise CaptureError(f"the SigString does not hold its {count} points; is it cut short?")
    xy = np.array(values[: 2 * count], float).reshape(-1, 2)
    return PenSignature(xy, np.isin(np.arange(count), firsts))


def _mode_1(raw: bytes) -> PenSignature:
    """A stroke count, then for each a point count, a first point, and one-byte steps."""
    strokes, at = [], 2
    refuse_over_limit(len(raw) // 6)
    try:
        for _ in range(int.from_bytes(raw[:2], "little")):
            count, x, y = struct.unpack_from("<3H", raw, at)
            steps = np.frombuffer(raw[at + 6 : at + 4 + 2 * count], np.int8).reshape(count - 1, 2)
            strokes.append(np.vstack([(x, y), steps]).cumsum(axis=0))
            at += 4 + 2 * count
    except (struct.error, ValueError):
        strokes = []
    # Random bytes can pass for a few strokes, but they do not end where the string does.
    if not strokes or len(raw[at:].rstrip(b"\0")) > min(max(at, 32), MAX_TRAILER):
        raise CaptureError(
            "the SigString is encrypted, cut short, or in compression mode 2 or above; "
            "set EncryptionMode to 0, and SigCompressionMode to 0 or 1, "
            "or give the format if this is a point array"
        )
    return from_strokes(strokes)
