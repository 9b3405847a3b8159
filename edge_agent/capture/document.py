"""The format `image`: a picture or a PDF, of one page or of several."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from broker.support.extras import require_extra
from edge_agent.capture import pdf, picture
from edge_agent.capture.pages import MAX_PAGES, Pages
from edge_agent.errors import CaptureError
from edge_agent.signatures.image import ImageSignature, Place, Region, Source

NAME = "image"
MAX_BYTES = 64 * 2**20
MAX_SEARCHED = 50  # pages


def recognise(data: bytes) -> bool:
    return picture.recognise(data) or pdf.recognise(data)


def decode(data: bytes, page: int | None = None, region: Region | None = None) -> ImageSignature:
    """The page that is named, or else the first, with a way to read the rest."""
    require_extra("image", CaptureError)
    with _opened(data) as pages:
        _refuse_unless_it_has(page, pages.count)
        first = _read(pages, page or 1, region)
    if page or pages.count == 1:
        return first
    assert first.source
    return replace(first, source=replace(first.source, later=partial(_later, data, region)))


def _refuse_unless_it_has(page: int | None, count: int) -> None:
    if not 1 <= count <= MAX_PAGES:
        raise CaptureError(f"the file must have from 1 to {MAX_PAGES:,} pages")
    if page is None and count > MAX_SEARCHED:
        raise CaptureError(
            f"the file has {count} pages, and at most {MAX_SEARCHED} are searched; name the page"
        )
    if page is not None and page not in range(1, count + 1):
        raise CaptureError(f"there is no page {page}: pages count from 1, and the last is {count}")


def _opened(data: bytes) -> AbstractContextManager[Pages]:
    return pdf.opened(data) if pdf.recognise(data) else picture.opened(data)


def _later(data: bytes, region: Region | None) -> Iterator[ImageSignature]:
    with _opened(data) as pages:
        for number in range(2, pages.count + 1):
            yield _read(pages, number, region)


def _read(pages: Pages, number: int, region: Region | None) -> ImageSignature:
    try:
        pixels, shown, size = pages.read(number, region)
    except CaptureError as error:
        raise CaptureError(f"page {number}: " * (pages.count > 1) + str(error)) from None
    source = Source(Place(number, shown), size, pages.count)
    return ImageSignature(pixels, pages.format, source=source)
