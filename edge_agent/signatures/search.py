"""Search a document's pages for signatures."""

from dataclasses import replace
from itertools import chain

import numpy as np

from edge_agent.arrays import Pixels
from edge_agent.errors import CaptureError, UnsignedError
from edge_agent.signatures.finder import Finder, Found
from edge_agent.signatures.image import PAPER, Finding, ImageSignature, Ink, Place, Source
from edge_agent.signatures.signature import Signature


def likeliest(document: ImageSignature, finder: Finder) -> ImageSignature:
    """Its ink alone. The choice owes nothing to any references, so a forger gets one try."""
    if document.finding or document.drawn_from:
        return document
    first, *others = _signatures_in(document, finder)
    assert first.finding
    return replace(first, finding=replace(first.finding, others=tuple(others)))


def findings_of(signature: Signature) -> list[Finding]:
    """Its own, and then those of its document's other signatures. A pen capture has none."""
    if not (isinstance(signature, ImageSignature) and signature.finding):
        return []
    return [one.finding for one in (signature, *signature.finding.others) if one.finding]


def _signatures_in(document: ImageSignature, finder: Finder) -> list[ImageSignature]:
    """One or more, best first."""
    later = document.source and document.source.later
    ranked, cause = [], "it holds only print or other writing"
    try:
        for page in chain([document], later() if later else ()):
            pixels, source = _opened(page)
            try:
                for found in finder.find(pixels):
                    finding = Finding(_place(found, pixels, source), found.doubt, found.bare)
                    ranked.append((found.confidence, Ink.pack(found.ink), finding))
            except CaptureError as error:
                cause = str(error)
    except CaptureError as error:  # a page that cannot be read may be the signed one
        raise document.refusal(str(error)) from None
    if not ranked:
        where = f" on any of its {source.pages} pages" if later else f": {cause}"
        raise UnsignedError(str(document.refusal(f"no signature was found{where}")))
    ranked.sort(key=lambda entry: -entry[0])
    return [replace(document, picture=ink, source=None, finding=f) for _, ink, f in ranked]


def _opened(page: ImageSignature) -> tuple[Pixels, Source]:
    """Ink that was cut out with no search, as older stores hold it, gets some paper around it."""
    if isinstance(ink := page.picture, Ink):
        margin = max(ink.height, ink.width) // 16
        pixels = np.pad(ink.pixels(), margin, constant_values=PAPER)
        shown = -margin, -margin, pixels.shape[1], len(pixels)
        return pixels, Source(Place(1, shown), (ink.width, ink.height))
    height, width = ink.shape
    return ink, page.source or Source(Place(1, (0, 0, width, height)), (width, height))


def _place(found: Found, pixels: Pixels, source: Source) -> Place:
    corner, size = np.reshape(source.shown.box, (2, 2))
    box = np.reshape(found.box, (2, 2)) * size / pixels.shape[::-1]
    left, top, width, height = np.rint([*(box[0] + corner), *box[1]]).astype(int).tolist()
    return Place(source.shown.page, (left, top, width, height))
