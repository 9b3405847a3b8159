"""Pages, as each of the finder's networks sees them, with the right answers."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.random import Generator

from edge_agent.arrays import Floats, Pixels
from edge_agent.errors import CaptureError
from edge_agent.signatures.boxes import Box
from edge_agent.signatures.cleaning import bare_ink
from edge_agent.signatures.views import CLOSE_UP, GLANCE, PAGE, surroundings
from trainer.paperwork import forms
from trainer.paperwork.camera import Page
from trainer.paperwork.pages import any_page, made_up
from trainer.paperwork.sheet import moved
from trainer.paperwork.supplies import Supplies, pick

MOST_BOXES = 8

Example = tuple[Pixels, np.ndarray]
"""A view, and its truth."""


def examples(rng: Generator, supplies: Supplies, pages: int) -> dict[str, list[Example]]:
    """By network. Each page comes with two small ones, which cost little."""
    made: dict[str, list[Example]] = defaultdict(list)
    while len(made["locator"]) < pages or not made["cleaner"]:
        whole = _lying(any_page(rng, supplies))
        small = [_lying(made_up(form(rng, supplies))) for form in (forms.cutting, forms.plain)]
        made["locator"].append((PAGE.darkness(whole.pixels), _boxes(whole)))
        for page in (whole, *small, *(_cropped(rng, page) for page in small if page.signatures)):
            made["glance"].append(_glanced(page))
        for page in (whole, small[0], *[small[1]] * (rng.random() < 0.2)):
            made["cleaner"] += _close_ups(rng, page)
    return made


def _lying(page: Page) -> Page:
    return page.turned() if len(page.pixels) > page.pixels.shape[1] else page


def _cropped(rng: Generator, page: Page) -> Page:
    """Close to its signature, as most stored scans are."""
    box = page.box(page.signatures[0])
    room = rng.uniform(0, pick(rng, (0.01, 0.05, 0.2)), 4) * (box[2:] * 2) * (-1, -1, 1, 1)
    return page.cut(Box.within(page.pixels.shape, *(box.edges + room)))


def _glanced(page: Page) -> Example:
    """Its truth is where the marks are, at a quarter of the size, and whether it is bare."""
    size = page.pixels.shape[::-1]
    marks = cv2.warpPerspective(page.marks, page.warp, size, flags=cv2.INTER_NEAREST)
    marked = np.asarray(cv2.dilate(GLANCE.fit(np.asarray(marks)), np.ones((4, 4))))[2::4, 2::4] > 5
    bare = np.full_like(marked, not marked.any() and _needs_no_search(page))
    return GLANCE.darkness(page.pixels), np.stack([marked, bare]).view(np.uint8)


def _needs_no_search(page: Page) -> bool:
    """The till copes with most shadows and desks."""
    try:
        box, _ = bare_ink(page.pixels)
    except CaptureError:
        return not page.signatures
    return any(page.box(signed).shared(box) > 0.8 * box.area for signed in page.signatures)


def _boxes(page: Page) -> Floats:
    """(MOST_BOXES, 4): edges as shares of the picture, and then zeros."""
    boxes = np.zeros((MOST_BOXES, 4), np.float32)
    for row, signed in zip(boxes, page.signatures, strict=False):
        row[:] = np.divide(page.box(signed).edges, page.pixels.shape[::-1] * 2)
    return boxes


def _close_ups(rng: Generator, page: Page) -> list[Example]:
    """One, if any, framed as loosely as the locator would. Its truth is the ink and the marks."""
    height, width = page.pixels.shape
    if not page.signatures:
        if page.pixels.size > 500_000:  # it may hold other handwriting
            return []
        ink, place, box = np.zeros((1, 1), np.uint8), moved(0, 0), Box(0, 0, width, height)
    elif (signed := pick(rng, page.signatures)).exact:
        ink, place, box = signed.ink, signed.place, page.box(signed)
    else:
        return []
    slips = rng.normal(0, pick(rng, (0.03, 0.07)), 4) * (box[2:] * 2)
    box = Box.within(page.pixels.shape, *(box.edges + slips))
    page = page.cut(surroundings(box, page.pixels.shape))
    size = page.pixels.shape[::-1]
    layers = (
        np.asarray(cv2.warpPerspective(layer, page.warp @ to_sheet, size), np.uint8)
        for layer, to_sheet in ((ink, place), (page.marks, np.eye(3)))
    )
    return [(CLOSE_UP.darkness(page.pixels), np.stack([CLOSE_UP.fit(layer) for layer in layers]))]
