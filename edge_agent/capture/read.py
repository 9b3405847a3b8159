"""Turn a file or its bytes into a signature."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn, Protocol

from edge_agent.capture import (
    base30,
    document,
    hwr,
    inkml,
    jsignature,
    json_points,
    plain_csv,
    point_array,
    signature_pad,
    svc2004,
    svg,
    three_byte_ascii,
    topaz,
    unsupported,
    vector_text,
    wrappers,
)
from edge_agent.capture.pages import as_region
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature, milliseconds
from edge_agent.signatures.signature import Signature

MAX_BYTES = document.MAX_BYTES
MAX_PEN_BYTES = 8 * 2**20
MAX_WRAPPERS = 4


class Format(Protocol):
    """What a format's module provides."""

    @property
    def NAME(self) -> str: ...

    def recognise(self, data: bytes, /) -> bool: ...

    def decode(self, data: bytes) -> Signature: ...


# The first that recognises a file reads it.
_READERS: tuple[Format, ...] = (
    document,
    point_array.LITTLE_ENDIAN,
    point_array.BIG_ENDIAN,
    signature_pad,
    jsignature,
    json_points,
    inkml,
    svg,
    vector_text,
    topaz,
    base30,
    three_byte_ascii,
    plain_csv,
    svc2004,
    hwr,
)
FORMATS = {reader.NAME: reader for reader in _READERS}


def read_signature(
    path: str | os.PathLike[str],
    format: str | None = None,
    y_up: bool | None = None,
    time_unit: str | None = None,
    aspect: float | None = None,
    page: int | None = None,
    region: str | Sequence[int] | None = None,
    rate: float | None = None,
) -> Signature:
    """Read a capture. Its content gives the format, and the format its y direction and units.

    `time_unit` is ms, s, us or ns. `aspect` is the length of a step in y, in steps of x.
    In a document, `page` counts from 1, and `region` is left, top, width and height in pixels.
    `rate` is the points in a second of a pad that gives no time. It is otherwise inferred.
    """
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CaptureError(f"{path}: {error.strerror}") from error
    return decode_signature(
        data, format, y_up, time_unit, aspect, os.fspath(path), page, region, rate
    )


def decode_signature(
    data: bytes,
    format: str | None = None,
    y_up: bool | None = None,
    time_unit: str | None = None,
    aspect: float | None = None,
    name: str = "the capture",
    page: int | None = None,
    region: str | Sequence[int] | None = None,
    rate: float | None = None,
) -> Signature:
    """As `read_signature`, for bytes. `name` stands in error messages."""
    try:
        reader, content = _opened(data, None if format is None else _named(format))
        if reader is document:
            box = None if region is None else as_region(region)
            return replace(document.decode(content, page, box), name=name)
        if page is not None or region is not None:
            raise CaptureError("it is a pen capture, which has no pages or regions")
        signature = reader.decode(content)
        assert isinstance(signature, PenSignature)
        if time_unit:
            signature = _in_unit(signature, milliseconds(time_unit))
    except CaptureError as error:
        raise CaptureError(f"{name}: {error}") from None
    y_up = signature.y_up if y_up is None else y_up
    aspect = signature.aspect if aspect is None else aspect
    return replace(signature, format=reader.NAME, y_up=y_up, aspect=aspect, name=name, rate=rate)


def _in_unit(signature: PenSignature, tick: float) -> PenSignature:
    if signature.time is None:
        return signature
    return replace(signature, time=signature.time * (tick / (signature.tick or 1)), tick=tick)


def is_quick(data: bytes) -> bool:
    """Whether few bytes mean little work, which a picture, curves or a wrapper cannot promise."""
    try:
        reader = next((reader for reader in _READERS if reader.recognise(data)), None)
    except CaptureError:
        return False
    return reader not in (None, document, svg)


def _named(format: str) -> Format:
    if (name := format.lower().replace("_", "-")) not in FORMATS:
        raise CaptureError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    return FORMATS[name]


def _opened(data: bytes, named: Format | None) -> tuple[Format, bytes]:
    """The reader for the data, and what is left of the data once its wrappers are off."""
    for _ in range(MAX_WRAPPERS + 1):
        data = data.removeprefix(codecs.BOM_UTF8)
        _refuse_by_size(data)
        unsupported.refuse_by_name(data)
        readers = [named] if named else _READERS if len(data) <= MAX_PEN_BYTES else [document]
        for reader in readers:
            if reader.recognise(data):
                return reader, data
        if (inner := wrappers.unwrap(data)) is None:
            return named or _refuse_unknown(data), data
        data = inner
    raise CaptureError(f"the capture is wrapped or encoded more than {MAX_WRAPPERS} times over")


def _refuse_by_size(data: bytes) -> None:
    if len(data) > MAX_PEN_BYTES:
        limit = MAX_BYTES if wrappers.holds_picture(data) else MAX_PEN_BYTES
        if len(data) > limit:
            raise CaptureError(f"the file is over the limit of {limit // 2**20} MiB")
    if not data or data.isspace():
        raise CaptureError("the file is empty")


def _refuse_unknown(data: bytes) -> NoReturn:
    if point_array.resembles(data):
        raise CaptureError(
            "it looks like a point array, whose bytes do not say their order; "
            "give the format point-array-le (UnifiedPOS) or point-array-be"
        )
    raise CaptureError(
        "the format is not recognised: a plain pen file has a header row that names x and y, "
        f"and the formats are {', '.join(FORMATS)}"
    )
