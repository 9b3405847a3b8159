"""Turn a file or its bytes into a signature."""

import os
from dataclasses import replace
from typing import Protocol

from edge_agent.capture import hwr, picture, plain_csv, svc2004
from edge_agent.errors import CaptureError
from edge_agent.image.signature import ImageSignature
from edge_agent.signature import Signature

MAX_BYTES = picture.MAX_BYTES
MAX_PEN_BYTES = 8 * 2**20


class Format(Protocol):
    """What a format's module provides."""

    NAME: str

    def recognise(self, data: bytes) -> bool: ...

    def decode(self, data: bytes) -> Signature: ...


_MODULES: tuple[Format, ...] = (picture, plain_csv, svc2004, hwr)
FORMATS = {module.NAME: module for module in _MODULES}


def read_signature(
    path: str | os.PathLike[str], format: str | None = None, y_up: bool | None = None
) -> Signature:
    """Read a capture. Its content gives the format, and the format gives the y direction."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CaptureError(f"{path}: {error.strerror}") from error
    return decode_signature(data, format, y_up, name=os.fspath(path))


def decode_signature(
    data: bytes, format: str | None = None, y_up: bool | None = None, name: str = "the capture"
) -> Signature:
    """As `read_signature`, for bytes. `name` stands in error messages."""
    try:
        reader = _reader(data, format)
        signature = reader.decode(data)
    except CaptureError as error:
        raise CaptureError(f"{name}: {error}") from None
    if isinstance(signature, ImageSignature):
        return replace(signature, name=name)
    y_up = signature.y_up if y_up is None else y_up
    return replace(signature, format=reader.NAME, y_up=y_up, name=name)


def _reader(data: bytes, format: str | None) -> Format:
    if len(data) > (limit := MAX_BYTES if picture.recognise(data) else MAX_PEN_BYTES):
        raise CaptureError(f"the file is over the limit of {limit // 2**20} MiB")
    if not data or data.isspace():
        raise CaptureError("the file is empty")
    if format is not None:
        if format.lower() not in FORMATS:
            raise CaptureError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
        return FORMATS[format.lower()]
    for reader in FORMATS.values():
        if reader.recognise(data):
            return reader
    raise CaptureError(
        "the format is not recognised: a plain pen file is UTF-8 text with a header row that names "
        "x and y, and a picture is PNG, JPEG, TIFF, BMP or WebP; "
        f"--format takes {', '.join(FORMATS)}"
    )
