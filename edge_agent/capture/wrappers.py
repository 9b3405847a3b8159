"""What a capture travels in: UTF-16, a data URL, base64, a string in JSON, or an <img>."""

import base64
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

from edge_agent.capture import document, json_points
from edge_agent.errors import CaptureError

LONG_STRING = 200  # characters: longer than a name, an id or a hash

_DATA_URL = re.compile(rb"\s*(?:data:[^,]{0,200}|(?:image|application|text)/[^,\s]{1,200}),", re.I)
_EMBEDDED = re.compile(rb"""(?:src|href)\s*=\s*["'](data:[^"']*+)""")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def unwrap(data: bytes) -> bytes | None:
    """What is inside one wrapper, or None if the data is in none."""
    if encoding := _utf_16(data):
        text = data.decode(encoding, errors="replace")
        # A C string ends in a zero. In a point array, zeros are data.
        return (text.rstrip("\0") if text.isascii() else text).encode()
    if prefix := _DATA_URL.match(data):
        content = unquote_to_bytes(data[prefix.end() :])
        if b"base64" not in prefix[0].lower():
            return content
        if (inner := _base64(content.strip().replace(b" ", b"+"))) is None:
            raise CaptureError("the data URL's base64 is empty, damaged or cut short")
        return inner
    if json_points.opens(data) and not re.search(rb"[\0-\x08]", data):
        return None if json_points.recognise(data) else _string_in(json_points.parse(data))
    if data.lstrip().startswith(b"<") and (found := _EMBEDDED.findall(data)):
        if len(found) > 1 or re.search(rb"<(path|polyline|line)\b", data):
            raise CaptureError("it holds a picture among other drawings; send the signature alone")
        return bytes(found[0])
    # Hexadecimal digits and OPOS's text forms are in base64's alphabet too.
    return None if re.fullmatch(rb"[0-9A-Fa-f\s]*+", data) else _base64(data)


def holds_picture(data: bytes) -> bool:
    """By its first bytes: a picture or a PDF, bare or in base64."""
    prefix = _DATA_URL.match(data)
    head = data[prefix.end() if prefix else 0 :][:32]
    return document.recognise(data) or document.recognise(_base64(head) or b"")


def _utf_16(data: bytes) -> str | None:
    if data[:2] in (b"\xff\xfe", b"\xfe\xff") and len(data) % 2 == 0:
        return "utf-16"
    if re.fullmatch(rb"(?:[\t\n\r -~]\0){8,}+(?:\0\0)*", data):
        return "utf-16-le"
    return "utf-16-be" if re.fullmatch(rb"(?:\0[\t\n\r -~]){8,}+", data) else None


def _base64(data: bytes) -> bytes | None:
    text = data.strip().translate(_URL_SAFE, b"\r\n\t").rstrip(b"=")
    if len(text) > 64:
        text = text.replace(b" ", b"")
    try:
        return base64.b64decode(text + b"=" * (-len(text) % 4), validate=True) or None
    except ValueError:
        return None


def _string_in(parsed: Any) -> bytes:
    match parsed:
        case [str(mime), str(content)] if _DATA_URL.fullmatch(f"{mime},".encode(errors="replace")):
            return f"{mime},{content}".encode(errors="replace")  # jSignature's getData()
    strings = sorted(set(_strings(parsed, 0)), key=len, reverse=True)
    if not strings or (len(strings[0]) < 20 and strings[0] != parsed):
        raise CaptureError("the JSON holds no points with an x and a y, and no encoded capture")
    if len(strings) > 1 and len(strings[1]) >= min(LONG_STRING, len(strings[0])):
        raise CaptureError("the JSON holds several strings that may be a capture; send one alone")
    return strings[0].encode(errors="replace")


def _strings(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and depth < json_points.MAX_DEPTH:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner, depth + 1)
