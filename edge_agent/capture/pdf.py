"""PDF, drawn by a process of its own.

PDFium is not thread-safe, and a small file can crash it, or take any time or memory to draw.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from edge_agent.capture.pages import Page, refuse_over_limit, shrinking, within
from edge_agent.errors import CaptureError
from edge_agent.signatures.image import Region

SECONDS = 10.0
SECONDS_PER_PAGE = 1.0
MAX_MEMORY = 2**30

_DRAWER = str(Path(__file__).with_name("pdf_drawer.py"))
_HEADER = re.compile(rb"%PDF-\d\.\d\s")
_END = re.compile(rb"%%EOF(?:(?!obj).){0,2048}+[\0\s]*+\Z", re.DOTALL)


def recognise(data: bytes) -> bool:
    """Some mailers and servers put a few lines before the header."""
    return _HEADER.search(data, 0, 1024) is not None


@contextmanager
def opened(data: bytes) -> Iterator["_Pdf"]:
    # PDFium would draw what is left, which may be half a signature.
    if not _END.match(data, max(data.rfind(b"%%EOF"), 0)):
        raise CaptureError("the PDF is damaged or cut short: its end is missing")
    limits = len(data), SECONDS, SECONDS_PER_PAGE, MAX_MEMORY
    command, pipe = [sys.executable, "-P", _DRAWER, *map(str, limits)], subprocess.PIPE
    with (
        suppress(BrokenPipeError),  # in closing the input of a process that has died
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as drawer,
    ):
        assert drawer.stdin and drawer.stdout
        try:
            yield _Pdf(data, drawer.stdin, drawer.stdout)
        finally:
            drawer.kill()


class _Pdf:
    format = "pdf"

    def __init__(self, data: bytes, requests: IO[bytes], answers: IO[bytes]):
        self._requests, self._answers = requests, answers
        self.count: int = self._ask(data)

    def read(self, number: int, region: Region | None) -> Page:
        size, largest, detail = self._ask(b"%d\n" % number)
        refuse_over_limit(size := (size[0], size[1]))
        refuse_over_limit(largest)
        shown = within(region, size)
        zoom = detail / shrinking([side * detail for side in shown[2:]])
        width, height = self._ask(json.dumps([shown, zoom]).encode() + b"\n")
        pixels = np.frombuffer(self._answers.read(width * height), np.uint8)
        if len(pixels) < width * height:
            raise CaptureError(_DIED)
        return Page(pixels.reshape(height, width), shown, size)

    def _ask(self, request: bytes) -> Any:
        try:
            self._requests.write(request)
            self._requests.flush()
            answer = json.loads(self._answers.readline())
        except (OSError, ValueError):
            raise CaptureError(_DIED) from None
        if isinstance(answer, str):
            raise CaptureError(answer)
        return answer


_DIED = "the PDF is damaged, or takes too much time or memory to draw"
