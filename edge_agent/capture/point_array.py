"""UnifiedPOS and Worldpay point arrays: pairs of 16-bit numbers, raw or as OPOS's text."""

import re
from dataclasses import dataclass

import numpy as np

from edge_agent.capture.strokes import PEN_UP, between_lifts, refuse_over_limit
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature


@dataclass(frozen=True)
class PointArray:
    NAME: str
    dtype: str

    def recognise(self, _data: bytes, /) -> bool:
        """Never: the bytes do not say their order."""
        return False

    def decode(self, data: bytes) -> PenSignature:
        if len(raw := _raw(data)) % 4:
            raise CaptureError("a point array has 4 bytes for each point; is it cut short?")
        points = np.frombuffer(raw, self.dtype).reshape(-1, 2)
        refuse_over_limit(len(points) // 2)
        lifted = (points == PEN_UP).all(axis=1)
        swapped = points[~lifted].byteswap()
        if swapped.max(initial=0) > 255 and _length(points[~lifted]) > 16 * _length(swapped):
            raise CaptureError(f"its bytes are in the other order: it is not {self.NAME}")
        return between_lifts(points, lifted)


LITTLE_ENDIAN = PointArray("point-array-le", "<u2")
BIG_ENDIAN = PointArray("point-array-be", ">u2")


def resembles(data: bytes) -> bool:
    try:
        return b"\xff" * 4 in _raw(data)
    except CaptureError:
        return False


def _length(points: np.ndarray) -> float:
    return float(np.abs(np.diff(points.astype(float), axis=0)).sum())


def _raw(data: bytes) -> bytes:
    """The bytes, from any of the forms in which OPOS hands them over."""
    if re.fullmatch(rb"[\t\n\r -~]*+", data):
        return _from_text(data.translate(None, b" \t\r\n"))
    try:
        # A string with one or two bytes in each character, which was saved as text.
        text = data.decode()
        if "\uffff" in text:
            return text.encode("utf-16-le")
        if "\xff" * 4 in text or not text.isascii():
            return text.encode("latin-1").removesuffix(b"\r\n"[2 - len(text) % 4 :])
    except UnicodeEncodeError:
        raise CaptureError("it is text, and not a point array in one of OPOS's forms") from None
    except UnicodeDecodeError:
        pass
    for order in "<>":
        # In UTF-16 each byte fills a word, so that every second pair is an x and then a y.
        words = np.frombuffer(data[: len(data) // 8 * 8], f"{order}u2").reshape(-1, 2)
        if (
            len(words) > 3
            and words.max() < 256
            and (
                _length(words) > 2 * (_length(words[::2]) + _length(words[1::2]))
                or (words == 255).all(axis=1).sum() > 1
            )
        ):
            return data[order == ">" :: 2]
    return data


def _from_text(text: bytes) -> bytes:
    digits = np.frombuffer(text, np.uint8).astype(int) - ord("0")
    if text.isdigit():
        if len(text) % 3 == 0 and (values := digits.reshape(-1, 3) @ (100, 10, 1)).max() < 256:
            return bytes(values.astype(np.uint8))
    elif re.fullmatch(rb"(?:[0-?]{2})++", text):
        return bytes((digits.reshape(-1, 2) @ (16, 1)).astype(np.uint8))
    elif re.fullmatch(rb"(?:[0-9A-Fa-f]{2})++", text):
        return bytes.fromhex(text.decode())
    raise CaptureError(
        "it is text, and not a point array as nibbles, decimals, hexadecimal or base64; "
        "is it cut short?"
    )
