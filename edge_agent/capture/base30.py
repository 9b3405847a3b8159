"""jSignature's base30: runs of steps, x and y in turn, between underscores."""

import re
import string

import numpy as np

from edge_agent.arrays import Ints
from edge_agent.capture.strokes import from_strokes, refuse_over_limit
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature

NAME = "jsignature-base30"

_PREFIX = re.compile(rb"(data:)?image/jsignature;base30,", re.IGNORECASE)
_RUN = rb"(?:[YZ]?[0-9a-t][u-zA-X]{0,5})++"
_BODY = re.compile(rb"%s(?:_%s)*+" % (_RUN, _RUN))
_NUMBER = re.compile(rb"([YZ]?)([0-9a-t][u-zA-X]*)")
_ALPHABET = (string.digits + string.ascii_letters).encode()
_FIRST, _FURTHER = _ALPHABET[:30], _ALPHABET[30:60]
_DIGITS = bytes.maketrans(_FURTHER, _FIRST)


def recognise(data: bytes) -> bool:
    """Bare, it must be base30 up to where it may be cut: 3-byte ASCII has underscores too."""
    bare = data.strip().rstrip(b"_YZ")
    return bool(_PREFIX.match(data.strip()) or (b"_" in bare and _BODY.fullmatch(bare)))


def decode(data: bytes) -> PenSignature:
    body = _PREFIX.sub(b"", data.strip(), count=1)
    refuse_over_limit(len(body.translate(None, _FURTHER + b"YZ_")) // 2)
    if not _BODY.fullmatch(body):
        raise CaptureError("it is empty, or not jSignature's base30")
    runs = [_run(run) for run in body.split(b"_")]
    if [len(run) for run in runs[::2]] != [len(run) for run in runs[1::2]]:
        raise CaptureError("a stroke has more x values than y values, or fewer; is it cut short?")
    return from_strokes([np.column_stack(xy) for xy in zip(runs[::2], runs[1::2], strict=True)])


def _run(run: bytes) -> Ints:
    steps, sign = [], 1
    for change, digits in _NUMBER.findall(run):
        sign = {b"Y": 1, b"Z": -1}.get(change, sign)
        steps.append(sign * int(digits.translate(_DIGITS), 30))
    return np.cumsum(steps)
