"""What the readers of pictures and of PDFs have in common: pages, their limits, and regions."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from edge_agent.arrays import Pixels
from edge_agent.errors import CaptureError
from edge_agent.signatures.image import Region, Size

MAX_PAGES = 1000
MAX_PIXELS = 36_000_000  # an A4 page at 600 dpi
MAX_SIDE = 20_000
WORKING_PIXELS = 4_000_000  # larger pictures are shrunk first


class Page(NamedTuple):
    pixels: Pixels
    shown: Region
    size: Size


class Pages(Protocol):
    """An open file."""

    format: str
    count: int

    def read(self, number: int, region: Region | None) -> Page: ...


def as_region(given: str | Sequence[int]) -> Region:
    text = given if isinstance(given, str) else ",".join(map(str, given))
    if match := re.fullmatch(",".join([r"\s*(\d{1,9})\s*"] * 4), text.strip(" []()"), re.ASCII):
        left, top, width, height = map(int, match.groups())
        if width and height:
            return left, top, width, height
    raise CaptureError(
        f"a region is LEFT,TOP,WIDTH,HEIGHT in whole pixels, such as 900,300,450,200, "
        f"not {text[:60]!r}"
    )


def within(region: Region | None, size: Size) -> Region:
    """The part of a region that lies on a page."""
    left, top, width, height = region or (0, 0, *size)
    if left >= size[0] or top >= size[1]:
        raise CaptureError(f"the region lies outside the page, which is {size[0]} by {size[1]}")
    return left, top, min(width, size[0] - left), min(height, size[1] - top)


def refuse_over_limit(size: Size) -> None:
    if math.prod(size) > MAX_PIXELS or max(size) > MAX_SIDE:
        raise CaptureError(
            f"the picture is {size[0]} by {size[1]}; the limit is {MAX_PIXELS:,} pixels, "
            f"and {MAX_SIDE:,} on a side"
        )


def shrinking(size: Sequence[float]) -> int:
    return math.ceil(math.sqrt(math.prod(size) / WORKING_PIXELS))
