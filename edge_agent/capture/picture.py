"""PNG, JPEG, TIFF, BMP, WebP, GIF, HEIC and AVIF."""

import io
import re
import warnings
from typing import TYPE_CHECKING

import numpy as np

from broker.support.extras import require_extra
from edge_agent.arrays import Pixels
from edge_agent.errors import CaptureError
from edge_agent.signatures.image import PAPER, ImageSignature

if TYPE_CHECKING:
    from PIL.Image import Image

NAME = "image"
MAX_BYTES = 64 * 2**20
MAX_PIXELS = 36_000_000  # an A4 page at 600 dpi
MAX_SIDE = 20_000
WORKING_PIXELS = 4_000_000  # larger pictures are shrunk first

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "AVIF")
_HEIF = re.compile(rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)
_MAGIC = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|RIFF.{4}WEBP|GIF8[79]a|.{4}ftypavi[fs]|"
    + _HEIF.pattern,
    re.DOTALL,
)


def recognise(data: bytes) -> bool:
    return _MAGIC.match(data) is not None


def decode(data: bytes) -> ImageSignature:
    require_extra("image", CaptureError)
    from PIL import Image, UnidentifiedImageError

    formats = list(_FORMATS)
    if _HEIF.match(data):
        import pi_heif

        pi_heif.register_heif_opener()
        formats.append("HEIF")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=formats) as image,
        ):
            return ImageSignature(_grey(image), str(image.format).lower())
    except Image.DecompressionBombError as error:
        raise CaptureError(f"the picture is over the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise CaptureError(
            f"the picture is damaged or cut short, or not one of {', '.join(_FORMATS)}, HEIC"
        ) from error
    except (
        OSError,
        EOFError,
        IndexError,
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


def _grey(image: "Image") -> Pixels:
    from PIL import ImageOps

    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise CaptureError(
            f"the picture is {image.width} by {image.height}; the limit is {MAX_PIXELS:,} pixels, "
            f"and {MAX_SIDE:,} on a side"
        )
    if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
        # A camera's further frames are previews. Any other first frame may hold half the ink.
        raise CaptureError(
            "the file has several pages or frames; save the one with the signature by itself"
        )
    image.draft("L", tuple(side // _shrinking(image) for side in image.size))  # type: ignore[arg-type]
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    factor = _shrinking(image)
    # In bands, so that a large picture is never held a second time.
    band = factor * max(WORKING_PIXELS // (4 * factor * image.width), 1)
    tops = range(0, image.height, band)
    white, backdrop = _white(image), _backdrop(image)
    parts = (image.crop((0, top, image.width, min(top + band, image.height))) for top in tops)
    flat = (_on_paper(part, white, backdrop).reduce(factor) for part in parts)
    return np.concatenate([np.asarray(part) for part in flat])


def _shrinking(image: "Image") -> int:
    return int(np.ceil(np.sqrt(image.width * image.height / WORKING_PIXELS)))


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
