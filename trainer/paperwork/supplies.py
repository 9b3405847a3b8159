"""What paperwork is made from: ink, fonts and scanned pages."""

import csv
import io
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge_agent.arrays import Pixels
from edge_agent.signatures.boxes import Box
from edge_agent.signatures.image import PAPER
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature, as_modality
from trainer.corpus.read import opened
from trainer.corpus.writers import FOLDS, CorpusError, Writer

T = TypeVar("T")

INK_SIDE = 520
SCAN_SIDE = 1280
FONT_SIZE = 36
GENUINE_EACH, FORGED_EACH = 4, 2
_BOXES = "signatures.csv"


@dataclass(frozen=True, eq=False)
class Scan:
    """A real page, and where it is signed."""

    name: str
    pixels: Pixels
    boxes: list[Box]
    clear: list[Box]
    """Those of the boxes that hold no print."""


@dataclass(frozen=True)
class Supplies:
    inks: Sequence[Sequence[Pixels]]
    """For each corpus. Here and in all that is drawn, 0 is paper and 255 is full ink."""
    fonts: Sequence[Path]
    hand_fonts: Sequence[Path]
    scans: Sequence[Scan] = ()


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def scaled(pixels: Pixels, across: float, down: float | None = None) -> Pixels:
    down = down or across
    size = max(round(pixels.shape[1] * across), 1), max(round(len(pixels) * down), 1)
    method = cv2.INTER_AREA if min(across, down) < 0.5 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=method))


def ink_of(signature: Signature) -> Pixels:
    """Equally dark for every pen."""
    darkness = PAPER - as_modality(signature, Modality.IMAGE).ink.pixels()  # type: ignore[union-attr]
    full = cv2.convertScaleAbs(darkness, alpha=255 / np.percentile(darkness[darkness > 0], 85))
    return scaled(np.asarray(full), min(INK_SIDE / max(full.shape), 1))


def inks_of(writers: Iterable[Writer]) -> list[Pixels]:
    return [
        ink_of(s) for w in writers for s in (*w.genuine[:GENUINE_EACH], *w.forged[:FORGED_EACH])
    ]


def find_fonts(places: Iterable[Path]) -> list[Path]:
    """The font files among these files and folders."""
    files = (file for place in places for file in (place, *place.rglob("*")))
    return sorted({file for file in files if file.suffix.lower() in (".ttf", ".otf")})


@lru_cache(20_000)
def lettering(file: Path, text: str) -> Pixels:
    """A line of text, `FONT_SIZE` pixels to the em."""
    font = _font(file)
    left, top, right, bottom = map(int, font.getbbox(text))
    image = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
    ImageDraw.Draw(image).text((-left, -top), text, 255, font)
    return np.asarray(image)


@lru_cache(1000)
def _font(file: Path) -> ImageFont.FreeTypeFont:
    try:
        return ImageFont.truetype(file, FONT_SIZE, layout_engine=ImageFont.Layout.BASIC)
    except OSError as error:
        raise CorpusError(f"{file} is not a font: {error}") from error


def read_scans(path: Path, folds: Sequence[int], side: int = SCAN_SIDE) -> list[Scan]:
    """From a folder or zip with `pages/` and `signatures.csv`, shrunk to at most `side` pixels."""
    with opened(path) as (listed, open_file):
        names = sorted(listed)
        if not (tables := [name for name in names if name.endswith(_BOXES)]):
            raise CorpusError(f"{path} has no {_BOXES}")
        pages = {PurePosixPath(n).stem: n for n in names if PurePosixPath(n).parent.name == "pages"}
        try:
            rows = defaultdict(list)
            for row in csv.DictReader(io.TextIOWrapper(open_file(tables[0]), "utf-8-sig")):
                rows[row["page"]].append(row)
            if absent := sorted(rows.keys() - pages.keys() - {""}):  # or it would pass for unsigned
                raise CorpusError(f"{_BOXES} names {absent[0]!r}: no file in pages/ has that stem")
            return [
                _scan(page, Image.open(open_file(pages[page])), rows[page], side)
                for page, fold in _folds({page: rows[page] for page in pages}).items()
                if fold in folds
            ]
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise CorpusError(f"{path} has a damaged page or {_BOXES}: {error!r}") from error


def _folds(pages: dict[str, list[dict[str, str]]]) -> dict[str, int]:
    """Pages that share a signer, directly or through other pages, share a fold."""
    groups = {
        page: {page} | {r["signer"] for r in rows if r["signer"]} for page, rows in pages.items()
    }
    merged: list[set[str]] = []
    for group in groups.values():
        joined = group.union(*(other for other in merged if other & group))
        merged = [other for other in merged if not other & group] + [joined]
    fold = {name: zlib.crc32(min(group).encode()) % FOLDS for group in merged for name in group}
    return {page: fold[page] for page in pages}


def _scan(name: str, image: Image.Image, rows: list[dict[str, str]], side: int) -> Scan:
    factor = min(side / max(image.size), 1)
    boxes = [Box(*(round(int(row[key]) * factor) for key in Box._fields)) for row in rows]
    pixels = scaled(np.asarray(image.convert("L")), factor)
    clear = [box for box, row in zip(boxes, rows, strict=True) if row.get("overlapped") == "no"]
    return Scan(name, pixels, boxes, clear)
