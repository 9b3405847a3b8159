"""The process that `pdf.py` starts. It imports nothing of tillsign's, so that it starts quickly.

It reads a PDF, and answers with the number of pages. Then, in turn, it gives a page's size, and
draws a region of that page. Each request and answer is a line of JSON, and an error is a string.
"""

import faulthandler
import json
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pypdfium2 as pdfium

DPI = 200
"""Of a page that is not a scan."""
POINTS = 72  # to an inch

_PROTECTED = pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY


class _Allowance:
    """Of time. The watchdog needs no interpreter lock, so it also ends a call into PDFium."""

    def __init__(self, seconds: float):
        self.seconds = seconds

    @contextmanager
    def spent(self) -> Iterator[None]:
        start = time.monotonic()
        faulthandler.dump_traceback_later(max(self.seconds, 0.001), exit=True)
        yield
        faulthandler.cancel_dump_traceback_later()
        self.seconds -= time.monotonic() - start


def serve(length: int, allowance: _Allowance, seconds_per_page: float) -> None:
    requests = sys.stdin.buffer
    data = requests.read(length)
    with allowance.spent():
        document = pdfium.PdfDocument(data)
        document.init_forms()  # a signature may be what a form's field shows
    _answer(len(document))
    for line in requests:
        allowance.seconds += seconds_per_page
        with allowance.spent():
            page = document[int(line) - 1]
            scale, largest, detail = _measured(page)
        size = [max(round(side * scale), 1) for side in page.get_size()]
        _answer([size, largest, detail])
        region, zoom = json.loads(requests.readline())
        with allowance.spent():
            bitmap = _drawn(page, size, region, zoom)
        _answer([bitmap.width, bitmap.height], bytes(bitmap.buffer))
        page.close()


def _measured(page: pdfium.PdfPage) -> tuple[float, tuple[int, int], float]:
    """Pixels to a point, the largest picture's size, and how much finer it is worth drawing."""
    objects = list(page.get_objects())
    pictures = [one for one in objects if isinstance(one, pdfium.PdfImage)]
    scans = []
    for picture in pictures:
        left, bottom, right, top = picture.get_bounds()
        if (area := (right - left) * (top - bottom)) >= math.prod(page.get_size()) / 2:
            scans.append(math.sqrt(math.prod(picture.get_px_size()) / area))
    scale = max(scans, default=0) or DPI / POINTS
    largest = max((picture.get_px_size() for picture in pictures), key=math.prod, default=(0, 0))
    alone = len(objects) == 1 and not pdfium.raw.FPDFPage_GetAnnotCount(page)
    return scale, largest, 1 if alone else max(DPI / POINTS / scale, 1)


def _drawn(
    page: pdfium.PdfPage, size: list[int], region: list[int], zoom: float
) -> pdfium.PdfBitmap:
    """`PdfPage.render` rounds up, which would blur a scan by stretching it a pixel."""
    raw = pdfium.raw
    left, top, width, height, *whole = (round(value * zoom) for value in (*region, *size))
    bitmap = pdfium.PdfBitmap.new_native(max(width, 1), max(height, 1), raw.FPDFBitmap_Gray)
    bitmap.fill_rect((255, 255, 255, 255), 0, 0, bitmap.width, bitmap.height)
    arguments = bitmap, page, -left, -top, *whole, 0, raw.FPDF_ANNOT
    raw.FPDF_RenderPageBitmap(*arguments)
    if page.formenv:
        raw.FPDF_FFLDraw(page.formenv, *arguments)
    return bitmap


def _answer(facts: object, pixels: bytes = b"") -> None:
    sys.stdout.buffer.writelines([json.dumps(facts).encode(), b"\n", pixels])
    sys.stdout.buffer.flush()


def main() -> None:
    length, seconds, seconds_per_page, memory = map(float, sys.argv[1:])
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (int(memory), int(memory)))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the document
    try:
        serve(int(length), _Allowance(seconds), seconds_per_page)
    except pdfium.PdfiumError as error:
        if error.err_code in _PROTECTED:
            _answer("the PDF is encrypted; save a copy that opens with no password")
        else:
            _answer("the PDF is damaged, or has no pages")


if __name__ == "__main__":
    main()
