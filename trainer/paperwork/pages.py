"""Pages at random, with the truth about each."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from edge_agent.signatures.boxes import Box
from trainer.paperwork import forms
from trainer.paperwork.camera import Page, photograph, scan
from trainer.paperwork.ornaments import stamp
from trainer.paperwork.sheet import Sheet, Signed, moved
from trainer.paperwork.supplies import Supplies, pick, scaled

Form = Callable[[Generator, Supplies], Sheet]

SCANS_SHARE = 0.36
_FORMS: list[Form] = [
    *[forms.cheque] * 5,
    *[forms.cutting] * 4,
    *[forms.delivery_note] * 3,
    *(forms.receipt, forms.receipt, forms.letter, forms.plain),
]


def any_page(rng: Generator, supplies: Supplies) -> Page:
    if supplies.scans and rng.random() < SCANS_SHARE:
        return _real_page(rng, supplies)
    return made_up(pick(rng, _FORMS)(rng, supplies))


def made_up(sheet: Sheet) -> Page:
    for field in sheet.fields:
        if sheet.chance(0.85):
            sheet.sign(field)
    return photograph(sheet) if sheet.chance(0.3) else scan(sheet)


def _real_page(rng: Generator, supplies: Supplies) -> Page:
    """A scan, with its own signatures, another page's, a writer's, or none."""
    real = pick(rng, supplies.scans)
    sheet = Sheet(rng, supplies, *real.pixels.shape[::-1])
    sheet.marks, sheet.pen, way = ~real.pixels, rng.uniform(0.7, 1), rng.random()
    inks = [sheet.marks[box.slices].copy() for box in real.boxes]
    for box in real.boxes:
        sheet.marks[box.slices] = 0
    for box, ink in zip(real.boxes, inks, strict=True):
        if way < 0.35:
            sheet.signatures.append(Signed(ink, moved(box.left, box.top), box in real.clear))
        elif way < 0.65:
            _transplant(sheet, box)
        elif way < 0.95:
            sheet.sign(box._replace(top=box.top + box.height // 8))
    if sheet.chance(0.15):
        stamp(sheet, sheet.width * rng.random(), sheet.height * rng.random(), rng.uniform(120, 260))
    if sheet.chance(0.3):  # a heavier copy
        sheet.marks = np.asarray(cv2.dilate(sheet.marks, np.ones((2, 2))))
    page = photograph(sheet) if sheet.chance(0.12) else scan(sheet)
    return _part(rng, page)


def _transplant(sheet: Sheet, field: Box) -> None:
    rng = sheet.rng
    donor = pick(rng, [real for real in sheet.supplies.scans if real.boxes])
    box = pick(rng, donor.boxes)
    ink = scaled(~donor.pixels[box.slices], *rng.uniform(0.75, 1.25, 2))
    x = np.clip(field.left + rng.integers(-30, 30), 0, max(sheet.width - ink.shape[1], 0))
    y = max(field.top + (field.height - len(ink)) // 2, 0)
    sheet.signatures.append(Signed(ink, moved(int(x), y), box in donor.clear))


def _part(rng: Generator, page: Page) -> Page:
    """A little less of the page, or at times much less, with every signature whole."""
    height, width = page.pixels.shape
    most = pick(rng, (0.08, 0.08, 0.15, 0.45))
    cuts = rng.uniform(0, most, 4) * (width, height, -width, -height) + (0, 0, width, height)
    edges = np.array([cuts, *(page.box(signed).edges for signed in page.signatures)])
    start, end = edges[:, :2].min(axis=0) - 8, edges[:, 2:].max(axis=0) + 8
    return page.cut(Box.within(page.pixels.shape, *start, *end))
