"""Kinds of paperwork. Each is filled in but unsigned, and lists the fields to sign in."""

import numpy as np
from numpy.random import Generator

from edge_agent.signatures.boxes import Box
from trainer.paperwork.ornaments import barcode, border, logo, security_pattern, stamp, tint
from trainer.paperwork.sheet import Sheet
from trainer.paperwork.supplies import Supplies, pick

_SIGN_HERE = (
    *("Signature", "Signature:", "SIGNATURE", "AUTHORIZED SIGNATURE", "Signed:", "X", "x"),
    *("Customer signature", "Received by:", "Sign here", "Please sign above", "Unterschrift"),
)
_OTHER_FIELDS = "Name:", "Date:", "Print name", "Address", "Notes:", "Total", "Tip", "DATE"
_NONE = np.empty(0)


def _box(*sides: float) -> Box:
    return Box(*(int(side) for side in sides))


def _field(sheet: Sheet, box: Box, label: str, size: float) -> Box:
    """A line or a frame, with its label before, under or inside it."""
    left, top, _, bottom = box.edges
    style, where = sheet.rng.random(), sheet.rng.random()
    if style < 0.6:
        sheet.rule(left, bottom, box.width)
    elif style < 0.9:
        sheet.frame(*box)
    if where < 0.35:
        sheet.text(left + box.width * sheet.rng.uniform(0, 0.4), bottom + size / 3, size, label)
    elif where < 0.7:
        sheet.text(max(left - 0.6 * size * len(label), 3), bottom - size, size, label)
    elif where < 0.9:
        sheet.text(left + 4, top + 4, size, label)
    return box


def _to_sign(sheet: Sheet, box: Box, size: float) -> None:
    rng = sheet.rng
    sheet.fields.append(_field(sheet, box, pick(rng, _SIGN_HERE), size))
    if sheet.chance(0.2):
        x, y = box.left + box.width * rng.uniform(-0.2, 1.2), box.top + box.height * rng.random()
        stamp(sheet, x, y, box.width * rng.uniform(0.35, 0.9))


def cheque(rng: Generator, supplies: Supplies) -> Sheet:
    u = rng.uniform
    width = u(900, 1400)
    sheet = Sheet(rng, supplies, width, height := width / u(1.95, 2.6))
    size = height * u(0.03, 0.055)
    for _ in range(pick(rng, (0, 0, 1, 2))):
        tint(sheet)
    for _ in range(pick(rng, (0, 1, 1, 2))):
        security_pattern(sheet)
    if sheet.chance(0.2):
        border(sheet, int(u(8, 26)))
    elif sheet.chance(0.3):
        sheet.frame(gap := u(4, 22), gap, width - 2 * gap, height - 2 * gap, int(u(1, 9)))
    if sheet.chance(0.5):
        logo(sheet, width * u(0.03, 0.1), height * 0.05, height * u(0.08, 0.16))
    else:
        sheet.paragraph(width * u(0.03, 0.1), height * 0.06, width / 4, size, pick(rng, (1, 2, 3)))
    sheet.text(width * u(0.8, 0.88), height * 0.03, size, sheet.words(True))
    payee, row = height * u(0.16, 0.38), height * u(0.08, 0.13)
    left, amount = width * u(0.08, 0.2), width * u(0.7, 0.78)
    fields = {
        "DATE": _box(width * u(0.55, 0.78), payee * u(0.1, 0.5), width * u(0.15, 0.2), row * 0.85),
        pick(rng, ("PAY", "Pay to the", "ORDER OF")): _box(left, payee, amount - left - 30, row),
        "$": _box(amount, payee + row * pick(rng, (0, 0, 1.1)), width * 0.95 - amount, row),
        pick(rng, ("AMOUNT", "Dollars")): _box(
            left * u(0.4, 1), payee + row * 1.15, width * 0.56, row
        ),
    }
    if sheet.chance(0.6):
        fields["MEMO"] = _box(width * 0.1, height * u(0.66, 0.78), width * u(0.2, 0.38), row)
    filled, with_ink = sheet.chance(0.75), sheet.chance(0.5)
    for label, box in fields.items():
        _field(sheet, box, label, size)
        if filled and sheet.chance(0.5 if label == "MEMO" else 0.9):
            numbers = label in ("DATE", "$")
            sheet.fill_in(box, numbers, with_ink and sheet.chance(0.5 if numbers else 1))
    if sheet.chance(0.6):
        logo(sheet, width * u(0.04, 0.12), height * u(0.56, 0.64), height * u(0.06, 0.14))
    if sheet.chance(0.3):
        logo(sheet, width * u(0.45, 0.9), height * u(0.45, 0.85), height * u(0.04, 0.09))
    if sheet.chance(0.15):
        barcode(sheet, width * u(0.5, 0.95), height * u(0.3, 0.9), width * 0.15, height * 0.08)
    if sheet.chance(0.3):
        sheet.paragraph(width * u(0.6, 0.8), height * u(0.52, 0.62), width / 5, size * 0.7, 2)
    x, foot, font = width * u(0.04, 0.25), height * u(0.85, 0.92), sheet.any_font()
    for _ in range(pick(rng, (2, 3))):
        x = sheet.text(x, foot, height * 0.06, sheet.words(True), font) + 25
    across, down = width * u(0.14, 0.4), height * u(0.12, 0.26)
    corner = width * u(0.88, 0.98) - across, height * u(0.7, 0.92) - down
    _to_sign(sheet, _box(*corner, across, down), size * u(0.6, 1))
    return sheet


def receipt(rng: Generator, supplies: Supplies) -> Sheet:
    u = rng.uniform
    width = u(380, 620)
    sheet = Sheet(rng, supplies, width, height := width * u(1.3, 3))
    size, foot = width * u(0.035, 0.055), height * u(0.6, 0.88) - width / 5
    logo(sheet, width * u(0.05, 0.3), size, width * 0.13)
    y = sheet.paragraph(width * 0.2, width / 4, width * 0.6, size, 2)
    while (y := y + size * 1.4) < foot - 5 * size:
        if sheet.chance(0.15):
            sheet.rule(width * 0.05, y + size / 2, width * 0.9)
        else:
            sheet.text(width * 0.05, y, size * 0.9)
            sheet.text(width * 0.75, y, size * 0.9, sheet.words(True))
    for row in range(pick(rng, (0, 0, 1, 2))):
        box = _box(width * 0.55, y + 2 * row * size, width * 0.38, 1.8 * size)
        sheet.fill_in(_field(sheet, box, pick(rng, ("Tip", "Total")), size), numbers=True)
    _to_sign(sheet, _box(width * u(0.08, 0.25), foot, width * u(0.55, 0.72), width / 5), size)
    y = sheet.paragraph(width * 0.1, foot + width / 5 + size * u(0.5, 3), width * 0.8, size, 2)
    if sheet.chance(0.5):
        barcode(sheet, width * 0.2, y + size, width * 0.6, width * 0.2)
    return sheet


def delivery_note(rng: Generator, supplies: Supplies) -> Sheet:
    u = rng.uniform
    width, height = pick(rng, ((900, 1270), (900, 1270), (1100, 780)))
    sheet, size = Sheet(rng, supplies, width, height), u(12, 21)
    if sheet.chance(0.15):
        security_pattern(sheet)
    logo(sheet, u(40, 100), 35, u(40, 80))
    if sheet.chance(0.5):
        barcode(sheet, width - 280, 40, 220, 60)
    y = sheet.paragraph(70, 135, 300, size, 3)
    foot = max(height * u(0.5, 0.86), y + 160)
    for row in range(pick(rng, (0, 1, 2, 3))):
        box = _box(width * 0.6, 120 + 48 * row, width * 0.33, 40)
        sheet.fill_in(_field(sheet, box, pick(rng, _OTHER_FIELDS), size), sheet.chance(0.5))
    xs = np.sort(np.append(u(0.4, 0.85, 2) * width, [60, width - 60]))
    ys, by_hand = np.arange(y + 70, foot - u(10, 80), size * u(1.8, 3)), sheet.chance(0.3)
    if len(ys):
        sheet.grid(xs if sheet.chance(0.8) else _NONE, ys, sheet.black)
    for top in ys[: int(len(ys) * u(0.3, 0.95))]:
        for left, numbers in ((xs[0], False), (xs[2], True)):
            if by_hand:
                sheet.fill_in(_box(left + 8, top, 130 if numbers else 300, size * 1.8), numbers)
            else:
                sheet.text(left + 8, top + size / 2, size, sheet.words(numbers))
    down, columns = u(50, 110), rng.permutation([0.13, 0.6]) * width
    _to_sign(sheet, _box(columns[0], foot, width * u(0.22, 0.35), down), size)
    if sheet.chance(0.12):
        _to_sign(sheet, _box(columns[1], foot, width * 0.3, down), size)
    else:
        for row in range(pick(rng, (0, 1, 1, 2))):
            box = _box(columns[1], foot + down - 42 - 55 * row, width * 0.28, 42)
            sheet.fill_in(_field(sheet, box, pick(rng, _OTHER_FIELDS), size), sheet.chance(0.5))
    sheet.paragraph(60, foot + down + u(35, 90), width - 120, size * 0.8, pick(rng, (0, 1, 5)))
    if sheet.chance(0.3):
        stamp(sheet, width * rng.random(), height * rng.random(), u(120, 260))
    return sheet


def letter(rng: Generator, supplies: Supplies) -> Sheet:
    u = rng.uniform
    sheet, size, left = Sheet(rng, supplies, 900, 1270), u(13, 20), u(70, 140)
    logo(sheet, u(60, 500), 40, u(40, 90))
    y, foot = sheet.paragraph(left, 170, 250, size, 4), u(400, 950)
    while y < foot:
        y = sheet.paragraph(left, y + size, 900 - 2 * left, size, pick(rng, (2, 5, 6)))
    x, down = pick(rng, (left, u(400, 560))), u(35, 80)
    sheet.text(x, y + size, size, pick(rng, ("Yours sincerely,", "Very truly yours,", "Regards,")))
    sheet.fields.append(_box(x - 20, y + 1.7 * size, u(170, 320), down))
    sheet.paragraph(x, y + 2 * size + down, 200, size, pick(rng, (1, 2, 3)))
    if sheet.chance(0.3):
        stamp(sheet, x + u(0, 350), y + u(0, 150), u(110, 220))
    return sheet


def plain(rng: Generator, supplies: Supplies) -> Sheet:
    """Nothing but room for a signature."""
    width = rng.uniform(360, 800)
    sheet = Sheet(rng, supplies, width, height := width / np.exp(rng.uniform(0, 1.4)))
    share = pick(rng, (1.2, 1, 0.9, 0.8, 0.65, 0.5, 0.35))
    left, top = (1 - share) * rng.uniform(0.2, 0.8, 2) * (width, height)
    sheet.fields.append(_box(left, top, share * width, 0.8 * share * height))
    return sheet


def cutting(rng: Generator, supplies: Supplies) -> Sheet:
    """The part of a form around its signature, or a piece of ruled or squared paper."""
    sheet, u = plain(rng, supplies), rng.uniform
    field, width, height = sheet.fields[0], sheet.width, sheet.height
    size = max(field.width * u(0.035, 0.1), 9)
    while not sheet.marks.any():
        x, y = field.left + field.width * u(-0.2, 1), field.top + field.height * u(-0.2, 1.2)
        if sheet.chance(0.12):
            security_pattern(sheet)
        if sheet.chance(0.04):
            tint(sheet)
        if sheet.chance(0.03):
            border(sheet, int(u(8, 26)))
        if sheet.chance(0.05):
            logo(sheet, x, y, size * u(1, 3))
        if sheet.chance(0.2):
            pitch, squared = max(field.width * u(0.04, 0.22), 10), sheet.chance(0.5)
            xs, ys = (np.arange(-u(0, pitch), side + pitch, pitch) for side in (width, height))
            sheet.grid(
                xs if squared else _NONE, ys, u(0.12, 1) * sheet.black, pick(rng, (1, 1, 2, 3))
            )
        if sheet.chance(0.2):
            gaps, line = u(0.01, 0.14, 4) * (width, width, height, height), int(u(1, 11))
            if sheet.chance(0.5):
                sheet.frame(gaps[0], gaps[2], width - gaps[:2].sum(), height - gaps[2:].sum(), line)
            else:
                sheet.grid(np.array([gaps[0], width - gaps[1]]), _NONE, sheet.black, line)
                sheet.grid(_NONE, np.array([gaps[2], height - gaps[3]]), sheet.black, line)
        if sheet.chance(0.25):
            _field(sheet, field, pick(rng, _SIGN_HERE), size)
        if sheet.chance(0.1):
            sheet.rule(u(0, 0.1) * width, field.top + field.height * u(0.6, 1.1), width * u(0.7, 1))
        if sheet.chance(0.25):
            stamp(sheet, x, y, field.width * u(0.3, 0.9))
        if sheet.chance(0.15):
            sheet.text(x, y, size, pick(rng, (*_SIGN_HERE, sheet.words(), sheet.words(True))))
        if sheet.chance(0.12):
            sheet.paragraph(u(0, 0.4) * width, y, width * u(0.4, 1), size, pick(rng, (1, 2, 3, 6)))
        if sheet.chance(0.06) and field.width < 0.7 * width:
            top = pick(rng, (field.top - 2.2 * size, field.top + 1.35 * field.height))
            sheet.fill_in(_box(x, top, field.width * 0.6, size * 1.6), numbers=True)
    return sheet
