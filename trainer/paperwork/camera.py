"""A sheet as a scanner, a fax or a phone would capture it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_agent.arrays import Floats, Pixels
from edge_agent.signatures.boxes import Box
from trainer.paperwork.sheet import Sheet, Signed, blotches, moved
from trainer.paperwork.supplies import pick


@dataclass(frozen=True, eq=False)
class Page:
    pixels: Pixels
    signatures: list[Signed]
    marks: Pixels
    warp: Floats
    """(3, 3): from the sheet's pixels to the picture's."""

    def box(self, signed: Signed) -> Box:
        hull = cv2.convexHull(cv2.findNonZero((signed.ink >= signed.ink.max() // 4).view("B")))
        points = cv2.perspectiveTransform(
            hull.astype("f").reshape(-1, 1, 2), self.warp @ signed.place
        )[:, 0]
        return Box.within(self.pixels.shape, *points.min(axis=0), *points.max(axis=0) + 1)

    def turned(self) -> "Page":
        """A quarter turn against the clock."""
        turn = np.array([[0, 1, 0], [-1, 0, self.pixels.shape[1] - 1], [0, 0, 1]])
        pixels = np.asarray(cv2.rotate(self.pixels, cv2.ROTATE_90_COUNTERCLOCKWISE), np.uint8)
        return replace(self, pixels=pixels, warp=turn @ self.warp)

    def cut(self, box: Box) -> "Page":
        warp = moved(-box.left, -box.top) @ self.warp
        return replace(self, pixels=self.pixels[box.slices], warp=warp)


def scan(sheet: Sheet) -> Page:
    rng, size = sheet.rng, (sheet.width, sheet.height)
    pixels, warp = _on_paper(sheet), np.eye(3)
    if sheet.chance(0.5):
        warp[:2] = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.normal(0, 1.2), 1)
        pixels = np.asarray(cv2.warpAffine(pixels, warp[:2], size, borderMode=cv2.BORDER_REPLICATE))
    if sheet.pen > 0.55 and sheet.chance(0.25):
        level = np.median(pixels[::8, ::8]) * (1 - sheet.pen * rng.uniform(0.2, 0.4))
        pixels = np.asarray(cv2.threshold(_sensed(sheet, pixels), level, 255, cv2.THRESH_BINARY)[1])
    elif sheet.chance(0.8):
        pixels = _sensed(sheet, pixels)
    if sheet.chance(0.2):
        for x, y in rng.integers(0, size, (rng.integers(1, 50), 2)):
            pixels[y : y + rng.integers(1, 4), x : x + rng.integers(1, 4)] = rng.integers(150)
    return Page(pixels, sheet.signatures, sheet.marks, warp)


def photograph(sheet: Sheet) -> Page:
    """At a slant and in uneven light, mostly on a desk, and often with a shadow across it."""
    rng, pixels, warp = sheet.rng, _on_paper(sheet), np.eye(3)
    if sheet.chance(0.7):
        sides = np.array([sheet.width, sheet.height])
        spare = rng.uniform(0, pick(rng, (0.4, 0.4, 1.7)))  # the phone may be held the other way
        frame = sides * rng.uniform(1.05, 1.3) + spare * (sides.max() - sides)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * sides
        seen = (corners - sides / 2) @ cv2.getRotationMatrix2D((0, 0), rng.normal(0, 4), 1)[:, :2]
        seen += frame / 2 + rng.normal(0, 0.025, (4, 2)) * sides
        warp = np.asarray(cv2.getPerspectiveTransform(corners.astype("f"), seen.astype("f")))
        desk = _desk(rng, *frame.astype(int))
        cv2.warpPerspective(pixels, warp, desk.shape[::-1], desk, borderMode=cv2.BORDER_TRANSPARENT)
        pixels = desk
    light = 1 - rng.uniform(0.1, 0.5) * blotches(rng, (96, 96), 60)
    if sheet.chance(0.5):
        shade = cv2.fillPoly(
            np.ones((96, 96), "f"),
            [rng.integers(-50, 146, (4, 2), np.int32)],
            rng.uniform(0.4, 0.85),
        )
        light *= cv2.GaussianBlur(shade, (0, 0), pick(rng, (0.5, 1, 3)))
    lit = cv2.multiply(
        pixels, cv2.resize((255 * light).astype("B"), pixels.shape[::-1]), scale=1 / 255
    )
    return Page(_sensed(sheet, np.asarray(lit)), sheet.signatures, sheet.marks, warp)


def _on_paper(sheet: Sheet) -> Pixels:
    paper = pick(sheet.rng, (255, sheet.rng.uniform(225, 255), sheet.rng.uniform(160, 255)))
    return np.asarray(cv2.convertScaleAbs(~sheet.darkness(), alpha=paper / 255))


def _desk(rng: np.random.Generator, width: int, height: int) -> Pixels:
    """Wood, cloth or a scanner's lid, with a cable or a pen on it."""
    grain = rng.random((pick(rng, (4, 40, 200)), pick(rng, (4, 40, 200))))
    grey = rng.uniform(15, 255) * (1 + rng.uniform(0, pick(rng, (0.05, 0.6))) * (grain - 0.5))
    desk = np.asarray(cv2.resize(grey.clip(0, 255).astype(np.uint8), (width, height)), np.uint8)
    for x, y, across, down in rng.integers(0, (width, height) * 2, (rng.integers(3), 4)):
        cv2.ellipse(
            desk, (x, y), (across, down), 0, 0, 200, rng.uniform(0, 255), int(rng.integers(2, 14))
        )
    return desk


def _sensed(sheet: Sheet, pixels: Pixels) -> Pixels:
    """Blur, noise and compression."""
    rng = sheet.rng
    if sheet.chance(0.6):
        pixels = np.asarray(cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.4, 1.1)))
    noise = rng.standard_normal((131, 157), np.float32) * rng.uniform(0, 2 + 4 * sheet.pen)
    if sheet.chance(0.3):  # the paper's fibres
        noise = np.asarray(cv2.blur(noise, (3, 3)), np.float32) * 2
    height, width = pixels.shape
    tiled = np.tile(noise.astype(np.int8), (height // 131 + 1, width // 157 + 1))[:height, :width]
    pixels = np.asarray(cv2.add(pixels, tiled, dtype=cv2.CV_8U))
    if sheet.chance(0.35):
        file = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[
            1
        ]
        pixels = np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE))
    return pixels
