"""One grey page, as other scanners, pens, papers and programs would have saved it."""

import io

import cv2
import numpy as np
from PIL import Image

from edge_agent.signatures.image import ImageSignature, Ink
from edge_agent.signatures.render import render


def page(signature):
    """A synthetic scan: soft-edged dark ink on off-white paper."""
    ink = cv2.GaussianBlur(np.pad(render(signature).ink.mask(), 40).astype("f"), (0, 0), 0.8)
    return (245 - 200 * ink).astype(np.uint8)


def saved(pixels, format="PNG", mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()


def pages_saved(pages, format, **options):
    first, *later = map(Image.fromarray, pages)
    first.save(file := io.BytesIO(), format, save_all=True, append_images=later, **options)
    return file.getvalue()


def _ink(grey):
    """0 on the paper, 1 in the darkest ink."""
    paper = np.median(grey)
    return (paper - grey.astype("f")) / (paper - grey.min())


def _coloured(grey, paper, ink):
    mix = np.array(paper) + _ink(grey)[..., None] * np.subtract(ink, paper)
    return saved(mix.clip(0, 255).round().astype(np.uint8))


def _margins(grey, size):
    return np.pad(grey, size, constant_values=np.median(grey))


def _transparent(grey):
    pixels = np.zeros((*grey.shape, 4), np.uint8)
    pixels[..., 3] = 255 - grey
    return saved(pixels)


def _turned_by_exif(grey):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(np.rot90(grey), "JPEG", quality=95, exif=exif)


def _scaled(grey, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return saved(cv2.resize(grey, None, fx=factor, fy=factor, interpolation=method))


def _photographed(grey):
    grey = _margins(grey, 120)
    ys, xs = np.indices(grey.shape) / np.reshape(grey.shape, (2, 1, 1))
    light = 0.95 - 0.35 * xs - 0.5 * (ys - 0.4) ** 2
    lit = grey * light + np.random.default_rng(0).normal(0, 2, grey.shape)
    return saved(lit.clip(0, 255).astype(np.uint8), "JPEG", quality=85)


def _specked(grey):
    grey = _margins(grey, 100)
    for y, x in np.random.default_rng(0).integers(0, grey.shape, (60, 2)):
        grey[y : y + 2, x : x + 2] = grey.min()
    return saved(grey)


def _underlined(grey):
    grey = _margins(grey, 60)
    row = np.flatnonzero((_ink(grey) > 0.5).any(axis=1))[-1] - 6
    grey[row : row + 2, 10:-10] = grey.min()
    return saved(grey)


def _tilted(grey):
    grey = _margins(grey, 60)
    turn = cv2.getRotationMatrix2D((grey.shape[1] / 2, grey.shape[0] / 2), 3, 1)
    paper = float(np.median(grey))
    return saved(cv2.warpAffine(grey, turn, grey.shape[::-1], None, cv2.INTER_CUBIC, 0, paper))


def _two_level(grey):
    return saved(
        _ink(grey) < _ink(grey)[_ink(grey) > 0.15].mean() / 2, "TIFF", compression="group4"
    )


SAME_INK = {
    "JPEG": lambda grey: saved(grey, "JPEG", quality=90),
    "WebP": lambda grey: saved(grey, "WEBP", quality=90),
    "BMP": lambda grey: saved(grey, "BMP"),
    "TIFF": lambda grey: saved(grey, "TIFF", compression="tiff_lzw"),
    "palette": lambda grey: saved(grey, mode="P"),
    "16-bit": lambda grey: saved(grey.astype(np.uint16) * 257),
    "CMYK": lambda grey: saved(grey, "JPEG", "CMYK", quality=95),
    "transparent": _transparent,
    "EXIF rotation": _turned_by_exif,
    "blue ink, tinted paper": lambda grey: _coloured(grey, (240, 225, 180), (20, 40, 160)),
    "grey paper": lambda grey: _coloured(grey, (170,) * 3, (20,) * 3),
    "pale ink": lambda grey: _coloured(grey, (250,) * 3, (150,) * 3),
    "wide margins": lambda grey: saved(_margins(grey, 500)),
}
"""These must not move the score."""

OTHER_SCAN = {
    "1-bit": _two_level,
    "a third of the resolution": lambda grey: _scaled(grey, 1 / 3),
    "twice the resolution": lambda grey: _scaled(grey, 2),
    "uneven light": _photographed,
    "specks": _specked,
    "printed line": _underlined,
    "tilt of 3 degrees": _tilted,
}
"""These lose or add some ink."""


def in_other_ink(signature, rng):
    """With a random stroke width, darkness and contrast, and cleaned again."""
    grey = np.pad(signature.ink.pixels(), 20, constant_values=255)
    # At twice the size: half a pixel thinner, the same, or a half or one and a half thicker.
    change, size = [(cv2.dilate, 2), (cv2.erode, 1), (cv2.erode, 2), (cv2.erode, 4)][
        rng.integers(4)
    ]
    large = change(cv2.resize(grey, None, fx=2, fy=2), np.ones((size, size)))
    darkness = 255 - cv2.resize(large, grey.shape[::-1], interpolation=cv2.INTER_AREA).astype("f")
    darkness = (darkness / darkness.max()) ** rng.uniform(0.6, 1.5) * rng.uniform(0.45, 1)
    return ImageSignature((255 - 255 * darkness).astype(np.uint8)).trimmed()


def in_two_levels(signature, rng=None):
    return ImageSignature(Ink.pack(255 - 255 * signature.ink.mask()))
