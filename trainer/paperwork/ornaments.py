"""Print that curves, and so is most like handwriting: stamps, logos and security patterns."""

import cv2
import numpy as np

from edge_agent.arrays import Complexes, Pixels
from trainer.paperwork.sheet import Sheet, blotches, lay, tilted
from trainer.paperwork.supplies import lettering, pick, scaled


def stamp(sheet: Sheet, x: float, y: float, size: float) -> None:
    """Round, oval or square, tilted and unevenly inked, with its middle at (x, y)."""
    rng, font, face = sheet.rng, sheet.any_font(), np.zeros((240, 240), np.uint8)
    line, inner = int(rng.integers(2, 7)), int(rng.integers(70, 108))
    if circular := sheet.chance(0.55):
        for radius in (115, inner)[: pick(rng, (1, 2, 2))]:
            cv2.circle(face, (120, 120), radius, 255, line, cv2.LINE_AA)
        if inner < 92:
            band = np.zeros((640, 120), np.uint8)
            text = np.hstack([cv2.resize(lettering(font, sheet.words()), (300, 104 - inner))] * 2)
            band[20:620, inner + 6 : 110] = np.rot90(text, -1)
            flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR
            face |= cv2.warpPolar(band, (240, 240), (120, 120), 120, flags).astype(np.uint8)
    else:
        for gap in (4, 14)[: pick(rng, (0, 1, 1, 2))]:
            cv2.rectangle(face, (gap, gap), (240 - gap, 240 - gap), 255, line)
    rows, (width, height) = pick(rng, (1, 2, 3)), (130, 90) if circular else (200, 180)
    for row in range(rows):
        words = pick(rng, ("PAID", "RECEIVED", "APPROVED", sheet.words(), sheet.words(True)))
        text = np.asarray(cv2.resize(lettering(font, words), (width, height * 2 // (2 * rows + 2))))
        lay(face, text.astype(np.uint8), 120 - width // 2, 130 - height // 2 + row * height // rows)
    squash = pick(rng, (1, 1, 0.65)) if circular else rng.uniform(0.35, 0.65)
    face = tilted(scaled(face, size / 240, squash * size / 240), rng.normal(0, 18))
    worn = 1 - rng.uniform(0, 0.9) * blotches(rng, face.shape, pick(rng, (2, 6, 40)))
    corner = x - face.shape[1] / 2, y - len(face) / 2
    sheet.put((face * worn).astype(np.uint8), *corner, rng.uniform(0.3, 1))


def logo(sheet: Sheet, x: float, y: float, size: float) -> None:
    face = _shapes(sheet, 96)
    sheet.put(scaled(face, size / 96), x, y)
    sheet.text(
        x + 1.15 * size, y + size / 4, size * sheet.rng.uniform(0.3, 0.7), font=sheet.any_font()
    )


def _shapes(sheet: Sheet, side: int) -> Pixels:
    rng, face = sheet.rng, np.zeros((side, side), np.uint8)
    for shade in (255, 0, 255, 160)[: rng.integers(1, 5)]:
        line = pick(rng, (cv2.FILLED, 2, 5))
        if sheet.chance(0.5):
            axes = rng.integers(side // 8, side // 2, 2).tolist()
            cv2.ellipse(face, (side // 2,) * 2, axes, rng.uniform(0, 180), 0, 360, shade, line)
        else:
            cv2.drawContours(
                face, [cv2.convexHull(rng.integers(0, side, (5, 2), np.int32))], 0, shade, line
            )
    return np.maximum(face, face[:, ::-1]) if sheet.chance(0.5) else face


def barcode(sheet: Sheet, x: float, y: float, width: float, height: float) -> None:
    shape = pick(sheet.rng, ((1, 70), (25, 25)))
    bars = sheet.rng.integers(0, 2, shape, np.uint8) * np.uint8(255)
    size = int(width if len(bars) == 1 else height), int(height)
    sheet.put(np.asarray(cv2.resize(bars, size, interpolation=cv2.INTER_NEAREST)), x, y)


def tint(sheet: Sheet) -> None:
    """A coloured panel or band."""
    u, size = sheet.rng.uniform, np.array([sheet.width, sheet.height])
    across, down = (size * u((0.2, 0.1), (1.8, 0.8))).astype(int)
    x, y = (size - (across, down)) * u(0, 1, 2)
    sheet.put(np.full((down, across), 255, np.uint8), x, y, u(0.05, 0.35))


def border(sheet: Sheet, width: int) -> None:
    """An ornament, repeated around the edge."""
    repeats = sheet.height // width + 1, sheet.width // width + 1
    layer = np.tile(scaled(_shapes(sheet, 48), width / 48), repeats)[: sheet.height, : sheet.width]
    layer[width:-width, width:-width] = 0
    sheet.put(layer, 0, 0, sheet.rng.uniform(0.2, 0.9))


def security_pattern(sheet: Sheet) -> None:
    """Under everything else: waves, rosettes, hatching, tiles or small print."""
    rng, layer = sheet.rng, np.zeros_like(sheet.marks)
    pitch, style = rng.uniform(5, 28), rng.integers(5)
    middle = complex(sheet.width * rng.uniform(0.2, 0.9), sheet.height * rng.uniform(0.2, 0.9))
    if style == 0:
        xs, rows = np.arange(0, sheet.width + 8, 8), np.arange(-60, sheet.height + 60, pitch + 4)
        phases = xs / rng.uniform(8, 90) + rows[:, None] * rng.uniform(0, 0.06)
        for height in rng.uniform(3, 45) * np.array([1, -1])[: rng.integers(1, 3)]:
            _curves(sheet, layer, xs + 1j * (rows[:, None] + height * np.sin(phases)))
    elif style == 1:
        turns, size = np.linspace(0, 2j * np.pi, 1500), sheet.height * rng.uniform(0.2, 0.9)
        loops = np.exp(turns) + rng.uniform(0.2, 0.9) * np.exp(turns * rng.integers(9, 45))
        _curves(sheet, layer, middle + size * loops[None] * np.array([[0.65], [0.3]]))
    elif style == 2:
        reach = sheet.width + sheet.height
        lines = np.arange(-reach, reach, pitch + 3)[:, None] + 1j * np.array([-reach, reach])
        for angle in rng.uniform(0, np.pi, rng.integers(1, 3)):
            _curves(sheet, layer, middle + lines * np.exp(1j * angle))
    else:
        tile = _shapes(sheet, 48) if style == 3 else np.pad(lettering(sheet.font, sheet.words()), 5)
        tile = scaled(tile, pitch / (pick(rng, (12, 24)) if style == 3 else 36))
        repeats = sheet.height // len(tile) + 1, sheet.width // tile.shape[1] + 1
        layer = np.tile(tile, repeats)[: sheet.height, : sheet.width]
    sheet.put(layer, 0, 0, sheet.pen * rng.uniform(0.08, pick(rng, (0.4, 0.8))))


def _curves(sheet: Sheet, layer: Pixels, curves: Complexes) -> None:
    points = np.stack([curves.real, curves.imag], axis=-1) * 8
    cv2.polylines(
        layer, list(points.astype(np.int32)), False, 255, pick(sheet.rng, (1, 1, 1, 2)), shift=3
    )
