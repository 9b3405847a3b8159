"""PNG, JPEG, TIFF, BMP, WebP, GIF, HEIC and AVIF."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np

from edge_agent.arrays import Pixels
from edge_agent.capture import pages
from edge_agent.errors import CaptureError
from edge_agent.signatures.image import PAPER, ImageSignature, Region

if TYPE_CHECKING:
    from PIL.Image import Image

_SUBFILE_TYPE, _PREVIEW = 254, 1
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "AVIF")
_HEIF = re.compile(rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)
_MAGIC = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|RIFF.{4}WEBP|GIF8[79]a|.{4}ftypavi[fs]|"
    + _HEIF.pattern,
    re.DOTALL,
)


def recognise(data: bytes) -> bool:
    return _MAGIC.match(data) is not None


@contextmanager
def opened(data: bytes) -> Iterator["_Picture"]:
    from PIL import Image

    formats = list(_FORMATS)
    if _HEIF.match(data):
        import pi_heif

        pi_heif.register_heif_opener()
        formats.append("HEIF")
    with _explained():
        picture = _Picture(image := Image.open(io.BytesIO(data), formats=formats))
    with image:
        yield picture


class _Picture:
    def __init__(self, image: "Image"):
        self._image, self._frames = image, _page_frames(image)
        self.format, self.count = str(image.format).lower(), len(self._frames)

    def read(self, number: int, region: Region | None) -> pages.Page:
        with _explained():
            if self.format == "tiff":
                self._image.seek(self._frames[number - 1])
            return _page(self._image, region)


@contextmanager
def _explained() -> Iterator[None]:
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        limit = f"{pages.MAX_PIXELS:,} pixels"
        raise CaptureError(f"the picture is over the limit of {limit}") from error
    except UnidentifiedImageError as error:
        raise CaptureError(
            f"the picture is damaged or cut short, or not one of {', '.join(_FORMATS)}, HEIC, PDF"
        ) from error
    except (
        OSError,
        EOFError,
        LookupError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        cause = " ".join(str(error).split())
        raise CaptureError(f"the picture is damaged or cut short: {cause}") from error


def encode(signature: ImageSignature, margin: bool = True) -> bytes:
    """The ink as a PNG."""
    from PIL import Image

    pixels, file = signature.ink.pixels(), io.BytesIO()
    Image.fromarray(np.pad(pixels, margin * max(pixels.shape) // 16, constant_values=PAPER)).save(
        file, "PNG"
    )
    return file.getvalue()


def _page_frames(image: "Image") -> list[int]:
    """Counting stops just past the limit."""
    if image.format != "TIFF":
        # A camera's further frames are previews. Any other first frame may hold half the ink.
        if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
            raise CaptureError("the picture is animated; save the finished signature by itself")
        return [0]
    frames = []
    with suppress(EOFError):
        for frame in range(2 * pages.MAX_PAGES + 2):
            image.seek(frame)
            if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _PREVIEW:  # type: ignore[attr-defined]
                frames.append(frame)
    return frames or [0]


def _page(image: "Image", region: Region | None) -> pages.Page:
    from PIL import ImageOps

    pages.refuse_over_limit(size := image.size)
    if not region:
        image.draft("L", (size[0] // pages.shrinking(size), size[1] // pages.shrinking(size)))
    image.load()
    stretch, lying = _stretch(image), image.size
    ImageOps.exif_transpose(image, in_place=True)
    if image.size != lying:
        size, stretch = size[::-1], 1 / stretch
    shown = pages.within(region, size)
    pixels = _grey(image, shown if region else (0, 0, *image.size))
    return pages.Page(_squared(pixels, stretch), shown, size)


def _stretch(image: "Image") -> float:
    """How much taller than wide a pixel is. A fax's is twice as tall."""
    across, down = map(float, image.info.get("dpi", (1, 1)))
    stretch = across / down if down > 0 else 1
    return stretch if 1.2 < stretch < 4.5 or 1.2 < 1 / (stretch or 1) < 4.5 else 1


def _squared(pixels: Pixels, stretch: float) -> Pixels:
    from PIL import Image

    if stretch == 1:
        return pixels
    size = pixels.shape[1] * max(1 / stretch, 1), len(pixels) * max(stretch, 1)
    width, height = (math.ceil(side / pages.shrinking(size)) for side in size)
    return np.asarray(Image.fromarray(pixels).resize((width, height)))


def _grey(image: "Image", region: Region) -> Pixels:
    left, top, width, height = region
    factor, right, bottom = pages.shrinking((width, height)), left + width, top + height
    # In bands, so that a large picture is never held a second time.
    band = factor * max(pages.WORKING_PIXELS // (4 * factor * width), 1)
    white, backdrop = _white(image), _backdrop(image)
    parts = (image.crop((left, y, right, min(y + band, bottom))) for y in range(top, bottom, band))
    flat = (_on_paper(part, white, backdrop).reduce(factor) for part in parts)
    return np.concatenate([np.asarray(part) for part in flat])


def _white(image: "Image") -> float | None:
    """For modes deeper than 8 bits, which Pillow would clip: the value of the lightest pixel."""
    return float(np.asarray(image).max()) if image.mode[0] in "IF" else None


def _backdrop(image: "Image") -> int:
    """The grey to put behind a picture: that of its own paper, or else the opposite of its ink."""
    from PIL import Image

    if not image.has_transparency_data or image.mode[0] in "IF":
        return PAPER
    size = min(image.width, 512), min(image.height, 512)
    sample = image.resize(size, Image.Resampling.NEAREST).convert("RGBA").convert("LA")
    grey, alpha = np.asarray(sample).reshape(-1, 2).T
    seen = grey[alpha >= alpha.max() / 2]
    if alpha.mean() > 127:
        return int(np.median(seen))
    return 0 if np.percentile(seen, 1) > 160 else PAPER


def _on_paper(image: "Image", white: float | None, backdrop: int) -> "Image":
    from PIL import Image

    if white is not None:
        levels = np.nan_to_num(np.asarray(image, np.float32) * (255 / max(white, 1e-9)))
        return Image.fromarray(levels.clip(0, 255).round().astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("L")
    grey, alpha = image.convert("RGBA").convert("LA").split()
    return Image.composite(grey, Image.new("L", image.size, backdrop), alpha)
