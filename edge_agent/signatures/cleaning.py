"""Find a signature's ink in a picture, whatever the paper, the light and the pen's colour."""

import cv2
import numpy as np

from edge_agent.arrays import Bools, Pixels
from edge_agent.errors import CaptureError
from edge_agent.signatures.boxes import Box

MIN_CONTRAST = 20  # grey levels between ink and paper, once the paper is white
MIN_SIDE = 24  # pixels along the ink's longer side
MIN_THICKNESS = 0.03  # spread across the main axis, over the spread along it
MAX_COVERAGE = 0.6
MAX_TILT = np.radians(7)
LINE_SHARE = 0.85  # of the ink's width, that a printed line covers at least
LINE_COLUMNS = 64


def extract_ink(pixels: Pixels) -> Pixels:
    """The signature alone, cropped: grey ink on paper that is exactly 255."""
    return bare_ink(pixels)[1]


def bare_ink(pixels: Pixels) -> tuple[Box, Pixels]:
    """The box and the ink, in a picture that holds nothing but a signature."""
    even = whiten(255 - pixels if is_negative(pixels) else pixels)
    mask = _without_specks(_threshold(even))
    if _erase_line(mask[_box(mask).slices]):
        mask = _without_specks(mask)
    return _cropped(even, mask)


def ink_on_white(even: Pixels) -> tuple[Box, Pixels]:
    """The same, where the light is even already and any print is gone."""
    return _cropped(even, _without_specks(_threshold(even)))


def _cropped(even: Pixels, mask: Pixels) -> tuple[Box, Pixels]:
    box = _box(mask)
    _refuse_unless_writing(mask[box.slices])
    return box, even[box.slices] | (mask[box.slices] - np.uint8(1))


def _box(mask: Pixels) -> Box:
    return Box(*cv2.boundingRect(mask))


def _stroke_width(mask: Pixels) -> float:
    """Ink area over half its outline."""
    edges = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    return 2.5 * int(np.count_nonzero(mask)) / max(int(edges), 1)


def is_negative(pixels: Pixels) -> bool:
    """Whether the ink is light, on a dark ground."""
    levels = cv2.calcHist([pixels], [0], None, [256], [0, 256]).ravel().cumsum()
    darkest, paper, lightest = levels.searchsorted([8, levels[-1] / 2, levels[-1] - 8])
    return bool(paper < 160 and lightest - paper > 4 * (paper - darkest) + 64)


def whiten(pixels: Pixels) -> Pixels:
    """Divide by the paper's own brightness, which closing over the strokes reveals."""
    coarse = _halved(_halved(pixels))
    if coarse.max() < 32:
        raise CaptureError("the picture is black")
    reach = max(9, min(coarse.shape) // 12) | 1
    # Eroding a little further keeps the dark side of a shadow's edge from passing for ink.
    closed = cv2.erode(cv2.dilate(coarse, np.ones((reach,) * 2)), np.ones((reach + 2,) * 2))
    return np.asarray(cv2.divide(pixels, cv2.resize(closed, pixels.shape[::-1]), scale=255))


def _halved(pixels: Pixels) -> Pixels:
    even = cv2.copyMakeBorder(
        pixels, 0, len(pixels) % 2, 0, pixels.shape[1] % 2, cv2.BORDER_REPLICATE
    )
    return np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _threshold(even: Pixels) -> Pixels:
    """Halfway from the paper to the mean ink. Otsu's rule would move with the margins."""
    counts = cv2.calcHist([even], [0], None, [256], [0, 256]).ravel().astype(np.float64)
    below, sums = counts.cumsum(), (counts * np.arange(256)).cumsum()
    grain, paper = below.searchsorted([0.25 * below[-1], 0.5 * below[-1]])
    ceiling = min(paper - max(MIN_CONTRAST / 2, min(5 * (paper - grain), 40)), 254)
    level = int(ceiling)
    for _ in range(8):
        if (
            level < 0
            or below[level] < MIN_SIDE
            or paper - sums[level] / below[level] < MIN_CONTRAST
        ):
            raise CaptureError("the picture is blank: no ink stands out from the paper")
        level = int(min(ceiling, paper - 0.45 * (paper - sums[level] / below[level])))
    return (even <= level).view(np.uint8)


def _erase_line(crop: Pixels) -> bool:
    """Take out a printed line to sign on. No hand draws one as straight and as long."""
    height, width = crop.shape
    if width < 2 * MIN_SIDE:
        return False
    # Every line from the left edge to the right one, voted for by a sample of the columns.
    columns = np.linspace(0, width - 1, LINE_COLUMNS).astype(int)
    sample = crop[:, columns]
    ys, at = np.nonzero(sample | np.roll(sample, 1, axis=0))  # two rows, for a line between them
    reach = min(int(np.tan(MAX_TILT) * width), height)
    slopes = np.arange(-reach, reach + 1) / width
    rows = np.rint(ys - slopes[:, None] * columns[at]).astype(int) + reach
    span = height + 2 * reach + 1
    votes = np.bincount((rows + span * np.arange(len(slopes))[:, None]).ravel())
    if votes.max(initial=0) < LINE_SHARE * LINE_COLUMNS:
        return False
    tilt, row = np.divmod(np.flatnonzero(votes == votes.max()), span)
    ys, xs = np.nonzero(crop)
    middle = len(tilt) // 2
    offsets = ys - (row[middle] - reach + slopes[tilt[middle]] * xs)
    counts = np.bincount(np.round(offsets).astype(int) + 2 * height + width)
    filled = np.flatnonzero(counts > 0.5 * width) - 2 * height - width
    filled = filled[np.abs(filled) <= 0.02 * width + 2]
    if not len(filled) or np.median(offsets) > filled.max() + 1:
        return False  # above the writing: the headline of an Indic script
    low, high = filled.min() - 1.5, filled.max() + 1.5
    inside = (offsets >= low) & (offsets <= high)
    above: Bools = np.isin(xs, xs[(offsets < low) & (offsets >= low - 2)])
    below: Bools = np.isin(xs, xs[(offsets > high) & (offsets <= high + 2)])
    gone = inside & ~above & ~below  # strokes that touch or cross the line stay whole
    crop[ys[gone], xs[gone]] = 0
    return True


def _without_specks(mask: Pixels) -> Pixels:
    """Keep the large pieces, and the smaller ones that lie among them."""
    outlines, _ = cv2.findContours(
        cv2.dilate(mask, np.ones((3, 3))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    if not outlines:
        return mask
    boxes = np.array([cv2.boundingRect(outline) for outline in outlines])
    corners, sizes, perimeters = boxes[:, :2], boxes[:, 2:], np.array([len(o) for o in outlines])
    lengths = sizes.max(axis=1)
    large = (perimeters >= 0.08 * perimeters.max()) & (lengths >= 0.05 * lengths.max())
    start, end = corners[large].min(axis=0), (corners + sizes)[large].max(axis=0)
    room = 0.12 * (end - start).max()
    near = ((corners + sizes > start - room) & (corners < end + room)).all(axis=1)
    kept = large | near & (lengths >= 0.02 * (end - start).max() + 2)
    specks = [outline for outline, keep in zip(outlines, kept, strict=True) if not keep]
    return np.asarray(cv2.fillPoly(mask, specks, 0)) if specks else mask


def _refuse_unless_writing(mask: Pixels) -> None:
    _, _, width, height = cv2.boundingRect(mask)
    if max(width, height) < MIN_SIDE:
        raise CaptureError(
            f"the picture holds only a dot or specks: under {MIN_SIDE} pixels of ink"
        )
    moments = cv2.moments(mask)
    across, along = np.linalg.eigvalsh(
        [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    )
    if across <= MIN_THICKNESS**2 * along + moments["m00"] * _stroke_width(mask) ** 2 / 6:
        raise CaptureError("the picture holds a straight line or a blot, not a signature")
    if moments["m00"] > MAX_COVERAGE * width * height:
        raise CaptureError("the picture holds a blot, not a signature")
