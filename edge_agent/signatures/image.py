"""A picture of a signature."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge_agent.arrays import Complexes, Pixels
from edge_agent.errors import CaptureError
from edge_agent.signatures.kinds import Kind

PAPER = 255

Size = tuple[int, int]
"""Width and height."""
Region = tuple[int, int, int, int]
"""Left, top, width and height."""


@dataclass(frozen=True, eq=False)
class Ink:
    """The signature alone, cropped and packed. The rest of a cheque or receipt is not in it."""

    height: int
    width: int
    bits: bytes
    """One for each pixel, row by row: set where there is ink."""
    greys: bytes
    """One for each set bit."""

    @staticmethod
    def pack(pixels: Pixels) -> "Ink":
        """From grey ink on paper that is exactly `PAPER`."""
        inked = pixels != PAPER
        return Ink(
            len(pixels), pixels.shape[1], np.packbits(inked).tobytes(), pixels[inked].tobytes()
        )

    def mask(self) -> Pixels:
        """1 for ink, 0 for paper."""
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=self.height * self.width)
        return bits.reshape(self.height, self.width)

    def pixels(self) -> Pixels:
        pixels = np.full((self.height, self.width), PAPER, np.uint8)
        pixels[self.mask().view(bool)] = np.frombuffer(self.greys, np.uint8)
        return pixels

    @cached_property
    def outline(self) -> Complexes:
        from edge_agent.signatures.outline import trace_outline

        return trace_outline(self.mask())


@dataclass(frozen=True)
class Place:
    """Where a signature lies, in the file's pixels. Pages count from 1."""

    page: int
    box: Region

    def __str__(self) -> str:
        return f"page {self.page}, region {','.join(map(str, self.box))}"


@dataclass(frozen=True)
class Source:
    """The part of a file that a picture shows, perhaps shrunk."""

    shown: Place
    size: Size
    """Of the whole page."""
    pages: int = 1
    later: "Callable[[], Iterator[ImageSignature]] | None" = None
    """Reads the further pages to search, one at a time."""


@dataclass(frozen=True)
class Finding:
    """What the search of a document made of one signature in it."""

    place: Place
    doubt: str = ""
    """Why the ink may not be the whole signature and nothing else."""
    bare: bool = False
    """Whether the page held nothing else."""
    others: "tuple[ImageSignature, ...]" = ()
    """The document's less likely signatures, best first."""


@dataclass(frozen=True, eq=False)
class ImageSignature:
    """`picture` is (height, width) uint8 grey, or the ink that was found in one."""

    picture: Pixels | Ink
    format: str = "memory"
    name: str = ""
    drawn_from: str = ""
    """The fingerprint of the pen capture that this is a rendering of."""
    source: Source | None = None
    finding: Finding | None = None

    kind = Kind.IMAGE

    def __post_init__(self) -> None:
        picture = self.picture
        if isinstance(picture, Ink):
            return
        if (
            not isinstance(picture, np.ndarray)
            or (picture.ndim, picture.dtype) != (2, np.dtype(np.uint8))
            or not picture.size
        ):
            raise self.refusal("a picture is a (height, width) array of uint8 grey levels")

    def refusal(self, cause: str) -> CaptureError:
        return CaptureError(f"{self.name}: {cause}" if self.name else cause)

    @cached_property
    def ink(self) -> Ink:
        """Unless a search has found it, the picture is taken to hold nothing else."""
        if isinstance(self.picture, Ink):
            return self.picture
        if self.source and self.source.later:
            raise self.refusal("the file has several pages, where one signature alone is needed")
        from edge_agent.signatures.cleaning import extract_ink

        try:
            return Ink.pack(extract_ink(self.picture))
        except CaptureError as error:
            raise self.refusal(str(error)) from None

    def as_found(self, doubt: str = "") -> "ImageSignature":
        """For ink that a search has kept already, such as a stored reference's."""
        finding = Finding(Place(1, (0, 0, self.ink.width, self.ink.height)), doubt)
        return replace(self.trimmed(), finding=finding)

    def trimmed(self) -> "ImageSignature":
        return replace(self, picture=self.ink, source=None)

    @cached_property
    def fingerprint(self) -> str:
        return self.drawn_from or hashlib.sha256(self.ink.bits).hexdigest()[:32]
