"""Forms to test the finder on. They share no code and no font with those that it trains on."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge_agent.signatures.boxes import Box


@dataclass(frozen=True)
class Form:
    pixels: np.ndarray
    place: Box
    """To sign in."""
    others: list = field(default_factory=list)
    """Where other handwriting goes."""


def _blank(width, height, paper=250):
    image = Image.new("L", (width, height), paper)
    draw = ImageDraw.Draw(image)

    def text(x, y, words, size=26, grey=25):
        draw.text((x, y), words, grey, ImageFont.load_default(size))

    return image, draw, text


def box():
    image, draw, text = _blank(800, 420)
    draw.rectangle((30, 60, 770, 380), outline=20, width=5)
    text(44, 70, "Cardholder's signature")
    text(420, 386, "Keep within the box", 20)
    return Form(np.asarray(image), Box(90, 100, 620, 270))


def ruled(squared=False):
    image, draw, _ = _blank(800, 400, 235)
    for at in range(11, 800, 34 if squared else 55):
        draw.line((0, at, 800, at + 6), 120, 2)
        if squared:
            draw.line((at, 0, at - 3, 400), 120, 2)
    return Form(np.asarray(image), Box(100, 60, 600, 280))


def stamped():
    image, draw, text = _blank(900, 480)
    draw.line((80, 360, 760, 360), 30, 3)
    text(90, 372, "For and on behalf of the company", 24)
    for gap in (0, 14):
        draw.ellipse((560 + gap, 130 + gap, 850 - gap, 420 - gap), outline=105, width=5)
    for row, words in enumerate(("NORTH DEPOT", "  CHECKED", " 14 MAR 2024")):
        text(612, 215 + 42 * row, words, 28, 105)
    return Form(np.asarray(image), Box(100, 110, 600, 270))


def receipt():
    image, draw, text = _blank(640, 1400)
    text(150, 50, "CORNER GROCER", 42)
    for row in range(15):
        text(40, 170 + 44 * row, ("Bread, sliced", "Olive oil 1 l", "Tea bags x 80")[row % 3], 30)
        text(500, 170 + 44 * row, f"{row * 37 % 19}.{row * 53 % 90 + 10}", 30)
    text(40, 860, "VISA **** 4417    AUTH 082214", 30)
    text(36, 1105, "X", 36)
    draw.line((36, 1150, 600, 1150), 25, 2)
    text(90, 1165, "I agree to pay the above total", 28)
    text(190, 1290, "MERCHANT COPY", 30)
    return Form(np.asarray(image), Box(90, 990, 480, 180))


def delivery_note():
    """A4 at 200 dpi."""
    image, draw, text = _blank(1654, 2339)
    text(120, 110, "Harbour Freight Lines: delivery note 20417", 56)
    for row in range(14):
        draw.rectangle((120, 420 + 80 * row, 1530, 500 + 80 * row), outline=40, width=2)
        text(140, 442 + 80 * row, f"Pallet {row + 1}, cartons of glassware, handle with care", 32)
        text(1340, 442 + 80 * row, str(row * 17 % 40 + 2), 32)
    draw.line((1300, 420, 1300, 1540), 40, 2)
    text(120, 1700, "The goods were received in good order and condition.", 32)
    draw.rectangle((880, 1800, 1530, 2060), outline=40, width=3)
    text(895, 1810, "Consignee")
    text(120, 2010, "Date  .......................................", 30)
    return Form(np.asarray(image), Box(930, 1840, 550, 220))


def cheque():
    image, draw, text = _blank(1400, 620, 232)
    for row in range(-20, 640, 14):
        draw.line([(x, row + 12 * np.sin(x / 35)) for x in range(0, 1410, 10)], 205)
    text(50, 35, "RIVERSIDE SAVINGS", 44)
    for y, words in ((230, "Pay"), (320, "The sum of")):
        text(50, y - 32, words)
        draw.line((50, y, 1020, y), 25, 2)
    draw.rectangle((1070, 240, 1350, 320), outline=25, width=2)
    draw.line((950, 500, 1350, 500), 25, 2)
    text(180, 545, "104233  20-41-77  55810942", 40)
    others = [Box(200, 160, 600, 75), Box(240, 250, 700, 75)]
    return Form(np.asarray(image), Box(950, 370, 400, 150), others)


def written(pixels, ink, place, rng):
    """With `ink`, which is grey on white, fitted into `place`. Also the box that it took."""
    fit = min(place.width / ink.shape[1], place.height / len(ink)) * rng.uniform(0.85, 1)
    ink = cv2.resize(ink, None, fx=fit, fy=fit, interpolation=cv2.INTER_AREA)
    room = place.width - ink.shape[1], place.height - len(ink)
    left, top = (place[:2] + rng.random(2) * room).astype(int).tolist()
    taken, pixels = Box(left, top, *ink.shape[::-1]), pixels.copy()
    pixels[taken.slices] = cv2.multiply(pixels[taken.slices], ink, scale=1 / 255)
    return pixels, taken


def filled_in(form, inks, rng):
    """With handwriting that is no signature, as a payee's name is."""
    pixels = form.pixels
    for place in form.others:
        pixels = written(pixels, inks[rng.integers(len(inks))], place, rng)[0]
    return replace(form, pixels=pixels)


def photographed(pixels, rng):
    """At a slant on a dark desk, with a shadow across it, and turned any way."""
    height, width = pixels.shape
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    seen = np.float32(corners + (0.1 + rng.uniform(-0.03, 0.03, (4, 2))) * (width, height))
    size = int(1.2 * width), int(1.2 * height)
    photo = cv2.warpPerspective(
        pixels, cv2.getPerspectiveTransform(corners, seen), size, borderValue=70
    )
    across = (
        np.linspace(0, 1, size[0], dtype="f") + np.linspace(0, 0.3, size[1], dtype="f")[:, None]
    )
    light = 0.75 - 0.15 * np.tanh(40 * (across - np.float32(rng.uniform(0.3, 1))))
    photo = cv2.GaussianBlur(photo, (3, 3), 0.7) * light + 3 * rng.standard_normal(light.shape, "f")
    return np.ascontiguousarray(np.rot90(photo.clip(0, 255).astype(np.uint8), rng.integers(4)))
