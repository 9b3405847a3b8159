"""Captures as bytes. The layouts are part of the store's version."""

import zlib

import msgspec
import numpy as np
from msgspec import Struct

from edge_agent.arrays import Floats
from edge_agent.capture.lifts import without_lift_marks
from edge_agent.errors import CaptureError
from edge_agent.signatures.image import ImageSignature, Ink
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature
from edge_agent.store.packing import pack, unpack

MAX_PIXELS = 2**25
_PACKED = b"z"  # MessagePack never starts a map with it


class _Capture(Struct, tag="pen", omit_defaults=True):
    xy: bytes
    starts: bytes
    time: bytes | None
    pressure: bytes | None
    y_up: bool
    aspect: float
    format: str
    rate: float | None = None


class _Channels(Struct, tag="channels", omit_defaults=True):
    starts: bytes
    x: bytes
    y: bytes
    time: bytes | None
    pressure: bytes | None
    y_up: bool
    aspect: float
    format: str
    rate: float | None = None


class _Ink(Struct, tag="image", omit_defaults=True):
    height: int
    width: int
    bits: bytes
    greys: bytes
    format: str
    doubt: str | None = None
    """None if no finder has looked at it, so that it may hold print."""

    def opened(self) -> ImageSignature:
        picture = ImageSignature(Ink(self.height, self.width, self.bits, self.greys), self.format)
        return picture if self.doubt is None else picture.as_found(self.doubt)


_CAPTURES: msgspec.msgpack.Decoder[_Capture | _Ink] = msgspec.msgpack.Decoder(_Capture | _Ink)
_PACKED_CAPTURES: msgspec.msgpack.Decoder[_Channels | _Ink] = msgspec.msgpack.Decoder(
    _Channels | _Ink
)


def dump_capture(signature: Signature) -> bytes:
    if isinstance(signature, ImageSignature):
        ink, doubt = signature.ink, signature.finding.doubt if signature.finding else None
        return msgspec.msgpack.encode(
            _Ink(ink.height, ink.width, ink.bits, ink.greys, signature.format, doubt)
        )

    def dump(values: Floats | None) -> bytes | None:
        return None if values is None else values.astype("<f8").tobytes()

    xy = signature.xy.astype("<f8").tobytes()
    channels = signature.starts.tobytes(), dump(signature.time), dump(signature.pressure)
    return msgspec.msgpack.encode(
        _Capture(xy, *channels, signature.y_up, signature.aspect, signature.format, signature.rate)
    )


def pack_capture(signature: Signature) -> bytes:
    """Slower than `dump_capture`, and a tenth of its size. `load_capture` reads both."""
    if isinstance(signature, ImageSignature):
        return _PACKED + zlib.compress(dump_capture(signature))
    x, y = map(pack, signature.xy.T)
    time, pressure = (c if c is None else pack(c) for c in (signature.time, signature.pressure))
    rest = signature.y_up, signature.aspect, signature.format, signature.rate
    channels = _Channels(signature.starts.tobytes(), x, y, time, pressure, *rest)
    return _PACKED + zlib.compress(msgspec.msgpack.encode(channels))


def is_packed(data: bytes) -> bool:
    return data.startswith(_PACKED)


def _unpack_capture(data: bytes) -> Signature:
    """It may come from another till, so anything amiss is a `CaptureError`."""
    try:
        held = _PACKED_CAPTURES.decode(zlib.decompressobj().decompress(data[1:], MAX_PIXELS))
        if isinstance(held, _Ink):
            return _checked_picture(held)
        xy = np.stack([unpack(held.x), unpack(held.y)], axis=1)
        time, pressure = (c if c is None else unpack(c) for c in (held.time, held.pressure))
    except (IndexError, ValueError, zlib.error):
        raise CaptureError("a packed capture is malformed") from None
    starts = np.frombuffer(held.starts, np.uint8)
    return PenSignature(
        xy, starts > 0, time, pressure, held.y_up, held.format, aspect=held.aspect, rate=held.rate
    )


def _checked_picture(held: _Ink) -> ImageSignature:
    ink = Ink(held.height, held.width, held.bits, held.greys)
    if min(ink.height, ink.width) < 1 or ink.height * ink.width > MAX_PIXELS:
        raise ValueError
    if not 0 < np.count_nonzero(ink.mask()) == len(ink.greys):
        raise ValueError
    return held.opened()


def load_capture(data: bytes) -> Signature:
    def load(values: bytes | None) -> Floats | None:
        return None if values is None else np.frombuffer(values, "<f8")

    if is_packed(data):
        return _unpack_capture(data)
    held = _CAPTURES.decode(data)
    if isinstance(held, _Ink):
        return held.opened()
    xy, starts = np.frombuffer(held.xy, "<f8").reshape(-1, 2), np.frombuffer(held.starts, bool)
    signature = PenSignature(
        xy,
        starts,
        load(held.time),
        load(held.pressure),
        held.y_up,
        held.format,
        aspect=held.aspect,
        rate=held.rate,
    )
    return without_lift_marks(signature)  # store version 1 may hold them as ink
