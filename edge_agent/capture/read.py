"""Turn a file or its bytes into a signature."""

import codecs
import os
from dataclasses import replace
from typing import Protocol

from edge_agent.capture import (
    base30,
    hwr,
    inkml,
    jsignature,
    picture,
    plain_csv,
    point_array,
    signature_pad,
    svc2004,
    three_byte_ascii,
    topaz,
    vector_text,
)
from edge_agent.errors import CaptureError
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.pen import PenSignature, milliseconds
from edge_agent.signatures.signature import Signature

MAX_BYTES = picture.MAX_BYTES
MAX_PEN_BYTES = 8 * 2**20


class Format(Protocol):
    """What a format's module provides."""

    @property
    def NAME(self) -> str: ...

    def recognise(self, data: bytes) -> bool: ...

    def decode(self, data: bytes) -> Signature: ...


_BINARY: tuple[Format, ...] = (picture, point_array.LITTLE_ENDIAN, point_array.BIG_ENDIAN)
_TEXT: tuple[Format, ...] = (
    signature_pad,
    jsignature,
    inkml,
    plain_csv,
    svc2004,
    hwr,
    vector_text,
    topaz,
    base30,
    three_byte_ascii,
)
FORMATS = {reader.NAME: reader for reader in _BINARY + _TEXT}


def read_signature(
    path: str | os.PathLike[str],
    format: str | None = None,
    y_up: bool | None = None,
    time_unit: str | None = None,
    aspect: float | None = None,
) -> Signature:
    """Read a capture. Its content gives the format, and the format its y direction and units.

    `time_unit` is ms, s, us or ns. `aspect` is the length of a step in y, in steps of x.
    """
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CaptureError(f"{path}: {error.strerror}") from error
    return decode_signature(data, format, y_up, time_unit, aspect, name=os.fspath(path))


def decode_signature(
    data: bytes,
    format: str | None = None,
    y_up: bool | None = None,
    time_unit: str | None = None,
    aspect: float | None = None,
    name: str = "the capture",
) -> Signature:
    """As `read_signature`, for bytes. `name` stands in error messages."""
    try:
        text = data.removeprefix(codecs.BOM_UTF8)
        reader = _reader(text, format)
        signature = reader.decode(text)
        if isinstance(signature, ImageSignature):
            return replace(signature, name=name)
        if time_unit:
            signature = _in_unit(signature, milliseconds(time_unit))
    except CaptureError as error:
        raise CaptureError(f"{name}: {error}") from None
    y_up = signature.y_up if y_up is None else y_up
    aspect = signature.aspect if aspect is None else aspect
    return replace(signature, format=reader.NAME, y_up=y_up, aspect=aspect, name=name)


def _in_unit(signature: PenSignature, tick: float) -> PenSignature:
    if signature.time is None:
        return signature
    return replace(signature, time=signature.time * (tick / (signature.tick or 1)), tick=tick)


def _reader(data: bytes, format: str | None) -> Format:
    if len(data) > (limit := MAX_BYTES if picture.recognise(data) else MAX_PEN_BYTES):
        raise CaptureError(f"the file is over the limit of {limit // 2**20} MiB")
    if not data or data.isspace():
        raise CaptureError("the file is empty")
    if format is not None:
        if (name := format.lower().replace("_", "-")) not in FORMATS:
            raise CaptureError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
        return FORMATS[name]
    for reader in FORMATS.values():
        if reader.recognise(data):
            return reader
    if point_array.resembles(data):
        raise CaptureError(
            "it looks like a point array, whose bytes do not say their order; "
            "give the format point-array-le (UnifiedPOS) or point-array-be"
        )
    raise CaptureError(
        "the format is not recognised: a plain pen file is UTF-8 text with a header row that names "
        "x and y, and a picture is PNG, JPEG, TIFF, BMP or WebP; "
        f"the formats are {', '.join(FORMATS)}"
    )
