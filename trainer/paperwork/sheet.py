"""A sheet of paper to print and write on. Each sheet has its own fonts, greys and pen."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from edge_agent.arrays import Floats, Pixels
from edge_agent.signatures.boxes import Box
from trainer.paperwork.supplies import FONT_SIZE, Supplies, lettering, pick, scaled

_WORDS = (
    "the of and to for your order total account bank street limited goods received payment thank "
    "you we have with this that will please delivery quantity price item number hundred thousand "
    "only twenty five company office terms agree above amount card balance January regards"
)


@cache
def _texts(numbers: bool) -> list[str]:
    rng, words = np.random.default_rng(0), _WORDS.split()
    if numbers:
        forms = "{}/{}/20{}", "{},{}0.{}", "{}{}.{}", "{}-{}-{}", "00{}{} 0{}1 4478 90", "$ {}{}.00"
        return [pick(rng, forms).format(*rng.integers(10, 99, 3)) for _ in range(18)]
    styles = str.lower, str.capitalize, str.title, str.title, str.upper
    return [pick(rng, styles)(" ".join(rng.choice(words, 3))) for _ in range(40)]


@dataclass(frozen=True, eq=False)
class Signed:
    ink: Pixels
    place: Floats
    """(3, 3): from the ink's pixels to the sheet's."""
    exact: bool = True
    """Whether `ink` is the signature alone. A real page's may have print in it."""


def moved(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def tilted(pixels: Pixels, degrees: float, slant: float = 0) -> Pixels:
    height, width = pixels.shape
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1) @ [[1, slant, 0], [0, 1, 0], [0, 0, 1]]
    corners = turn[:, :2] @ [[0, width, 0, width], [0, 0, height, height]]
    turn[:, 2] = 1 - corners.min(axis=1)
    return np.asarray(cv2.warpAffine(pixels, turn, np.ptp(corners, axis=1).astype(int) + 3))


def blotches(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> Floats:
    """Smooth noise from 0 to 1, with features of about `size` pixels."""
    coarse = rng.random((int(shape[0] / size) + 2, int(shape[1] / size) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1]), np.float32)


class Sheet:
    def __init__(self, rng: np.random.Generator, supplies: Supplies, width: float, height: float):
        self.rng, self.supplies, self.width, self.height = rng, supplies, int(width), int(height)
        self.marks: Pixels = np.zeros((self.height, self.width), np.uint8)
        """Everything but the signatures."""
        self.signatures: list[Signed] = []
        self.fields: list[Box] = []
        """Where it is meant to be signed."""
        self.font, self.hand = pick(rng, supplies.fonts), pick(rng, supplies.hand_fonts)
        self.black = rng.uniform(0.8, 1) if self.chance(0.7) else rng.uniform(0.35, 0.8)
        self.pen = rng.uniform(0.6, 1) if self.chance(0.6) else rng.uniform(0.25, 0.6)
        self.line = pick(rng, (1, 1, 2, 2, 3))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def put(self, patch: Pixels, x: float, y: float, darkness: float | None = None) -> None:
        """What falls off the sheet is lost."""
        lay(self.marks, patch, int(x), int(y), darkness or self.black)

    def text(
        self, x: float, y: float, size: float, text: str = "", font: Path | None = None
    ) -> float:
        """Print from (x, y), and return where it ends."""
        patch = scaled(lettering(font or self.font, text or self.words()), size / FONT_SIZE)
        self.put(patch, x, y)
        return x + int(patch.shape[1])

    def words(self, numbers: bool = False) -> str:
        return pick(self.rng, _texts(numbers))

    def any_font(self) -> Path:
        return pick(self.rng, self.supplies.fonts)

    def paragraph(self, x: float, y: float, width: float, size: float, lines: int) -> float:
        """Return where it ends below."""
        pitch = size * self.rng.uniform(1.1, 1.6)
        phrases = [lettering(self.font, self.words(self.chance(0.1))) for _ in range(6)]
        height = max(map(len, phrases))
        row = np.hstack([np.pad(p, ((0, height - len(p)), (0, 14))) for p in phrases])
        row = np.tile(scaled(row, size / FONT_SIZE), 6)
        for line in range(lines):
            start = self.rng.integers(row.shape[1] // 6 + 1)
            length = width * (self.rng.uniform(0.3, 1) if line == lines - 1 or lines < 5 else 1)
            self.put(row[:, start : start + int(length) + 1], x, y + line * pitch)
        return y + lines * pitch

    def rule(self, x: float, y: float, width: float) -> None:
        line = np.full((self.line, int(width) + 1), 255, np.uint8)
        if self.chance(0.25):
            dash = self.line * self.rng.integers(1, 7)
            line[:, np.arange(line.shape[1]) % (dash + self.rng.integers(2, 7)) >= dash] = 0
        self.put(line, x, y)

    def frame(self, x: float, y: float, width: float, height: float, line: int = 0) -> None:
        corners = (int(x), int(y)), (int(x + width), int(y + height))
        if self.chance(0.2):
            cv2.rectangle(self.marks, *corners, pick(self.rng, (0, 0, 20, 45)), cv2.FILLED)
        cv2.rectangle(self.marks, *corners, 255 * self.black, line or self.line)

    def grid(self, xs: Floats, ys: Floats, darkness: float, line: int = 0) -> None:
        """Lines across at `ys` and down at `xs`. Either kind alone spans the sheet."""
        line = line or self.line
        across, down = (
            slice(max(int(a[0]), 0), int(a[-1]) + line) if len(a) else slice(None) for a in (xs, ys)
        )
        for y in ys[ys >= 0].astype(int):
            self.marks[y : y + line, across] = 255 * darkness
        for x in xs[xs >= 0].astype(int):
            self.marks[down, x : x + line] = 255 * darkness

    def fill_in(self, field: Box, numbers: bool = False, ink: bool = False) -> None:
        """Handwriting that is no signature: from a font, or with `ink` from other signatures."""
        rng = self.rng
        if ink:
            inks = pick(rng, self.supplies.inks)
            words = [pick(rng, inks) for _ in range(pick(rng, (1, 1, 2, 3)))]
            patch = np.hstack([np.pad(scaled(w, 90 / len(w)), ((0, 0), (0, 25))) for w in words])
        else:
            patch = self._unsteady(lettering(self.hand, self.words(numbers)))
        fit = min(field.height * rng.uniform(0.6, 1.3) / len(patch), field.width / patch.shape[1])
        patch = tilted(self._penned(patch, fit), rng.normal(0, 1.5), rng.normal(0, 0.15))
        x = field.left + rng.uniform(0, 0.5) * max(field.width - patch.shape[1], 0)
        self.put(patch, x, field.top + field.height * rng.uniform(0.85, 1.2) - len(patch), self.pen)

    def _unsteady(self, text: Pixels) -> Pixels:
        large = np.pad(scaled(text, 2), 6)
        ys, xs = np.indices(large.shape, np.float32)
        across, down = (blotches(self.rng, large.shape, 22) * 9 - 4.5 for _ in range(2))
        return np.asarray(cv2.remap(large, xs + across, ys + down, cv2.INTER_LINEAR))

    def _penned(self, ink: Pixels, factor: float) -> Pixels:
        """At another size, and at times with a wider pen, as small writing has."""
        if wider := pick(self.rng, (*[0] * 7, 2, 2, 3 + 3 * (factor < 0.6))):
            pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (wider, wider))
            ink = np.asarray(cv2.dilate(np.pad(ink, 2), pen))
        ink = scaled(ink, factor, factor * self.rng.uniform(0.85, 1.15))
        return np.asarray(cv2.normalize(ink, None, 255, 0, cv2.NORM_INF))

    def sign(self, field: Box, ink: Pixels | None = None) -> None:
        """About the field's size and place: signatures stray over their lines and boxes."""
        rng = self.rng
        ink = pick(rng, pick(rng, self.supplies.inks)) if ink is None else ink
        fit = min(field.width / ink.shape[1], 1.3 * field.height / len(ink)) * rng.uniform(
            0.65, 1.1
        )
        ink = self._penned(ink, fit)
        ink = tilted(ink, rng.normal(0, pick(rng, (2, 2, 7))), rng.normal(0, 0.08))
        ink = ink[Box(*cv2.boundingRect((ink > 40).view(np.uint8))).slices]
        ink = scaled(ink, min(1, 0.98 * self.width / ink.shape[1], 0.98 * self.height / len(ink)))
        height, width = ink.shape
        x = field.left + (field.width - width) * rng.uniform(0.1, 0.9)
        y = field.top + (field.height - height) / 2 + field.height * rng.uniform(-0.1, 0.3)
        x, y = np.clip((x, y), 0, (self.width - width, self.height - height)).astype(int)
        self.signatures.append(Signed(ink, moved(x, y)))

    def darkness(self) -> Pixels:
        """The marks and the signatures together."""
        darkness = self.marks.copy()
        for signed in self.signatures:
            ink = signed.ink
            if self.chance(0.35):  # a pencil's grain, or a pen that skips
                grain = blotches(self.rng, ink.shape, pick(self.rng, (1.5, 3, 25)))
                ink = (ink * (1 - self.rng.uniform(0, 0.5) * grain)).astype(np.uint8)
            lay(darkness, ink, int(signed.place[0, 2]), int(signed.place[1, 2]), self.pen)
        return darkness


def lay(darkness: Pixels, patch: Pixels, x: int, y: int, strength: float = 1) -> None:
    """Inks multiply the light that they let through."""
    under = darkness[
        max(y, 0) : max(y + len(patch), 0), max(x, 0) : max(x + int(patch.shape[1]), 0)
    ]
    if under.size:
        over = patch[max(-y, 0) :, max(-x, 0) :][: len(under), : under.shape[1]]
        under += np.asarray(cv2.multiply(~under, over, scale=strength / 255), np.uint8)
