"""The finder's steps: glance, locate and clean."""

from dataclasses import replace

import cv2
import numpy as np

from edge_agent.arrays import Floats, Pixels
from edge_agent.errors import CaptureError
from edge_agent.signatures.boxes import Box
from edge_agent.signatures.cleaning import bare_ink, ink_on_white, is_negative, whiten
from edge_agent.signatures.finder import Found, Networks
from edge_agent.signatures.locating import chance_of, located
from edge_agent.signatures.views import CLOSE_UP, GLANCE, PAGE, surroundings

BARE = 0.9
LEAST_CONFIDENCE = 0.4
SURE = 0.6
MOST_UNSURE = 0.3
MOST_COVERED = 0.4
MOST_CUT = 12


def find(pixels: Pixels, networks: Networks) -> list[Found]:
    small = GLANCE.fit(pixels)
    # A page on a dark desk is light on dark too, but it is not thin.
    if is_negative(small) and not is_negative(np.asarray(cv2.erode(small, np.ones((15, 15))))):
        pixels, small = ~pixels, ~small
    bare = chance_of(networks("glance", GLANCE.read(small)))
    if bare >= BARE:
        return [Found(*bare_ink(pixels), bare=True)]
    kept: list[Found] = []
    for box, confidence in located(
        networks("locator", PAGE.read(pixels)), pixels.shape, LEAST_CONFIDENCE
    ):
        found = _cleaned(pixels, box, networks)
        if found and all(found.box.shared(other.box) < found.box.area / 2 for other in kept):
            doubt = found.doubt or "this may not be a signature" * (confidence < SURE)
            kept.append(replace(found, confidence=confidence, doubt=doubt))
    if not kept:
        bare_ink(pixels)  # it names a blank, a dot or a line
    return kept


def _cleaned(pixels: Pixels, box: Box, networks: Networks, tries: int = 2) -> Found | None:
    frame = surroundings(box, pixels.shape)
    part = pixels[frame.slices]
    kept, _, _ = answers = chance_of(networks("cleaner", CLOSE_UP.read(part)))
    try:
        inner, cleaned = ink_on_white(_separated(whiten(part), answers))
    except CaptureError:
        return None
    inked = inner._replace(left=frame.left + inner.left, top=frame.top + inner.top)
    doubt = ""
    if _cut_short(inked, frame, pixels.shape):
        if tries > 1:
            return _cleaned(pixels, surroundings(inked, pixels.shape), networks, tries - 1)
        doubt = "part of the signature may be missing"
    elif ((kept > 0.2) & (kept < 0.8)).sum() / max((kept > 0.5).sum(), 1) > MOST_UNSURE:
        doubt = "the signature is hard to tell from the print"
    return Found(inked, cleaned, doubt=doubt)


def _separated(even: Pixels, answers: Floats) -> Pixels:
    """The picture's own greys where the signature is alone, and an estimate where it is not."""
    kept, ink, marks = (CLOSE_UP.unfit(answer, even.shape) for answer in answers)
    darkness, cores = (255 - even).astype(np.float32), ink > 0.6 * ink.max()
    depth = np.average(darkness[cores] / ink[cores], weights=1.02 - marks[cores])
    darkness -= marks * np.maximum(darkness - depth * ink, 0)
    return 255 - (darkness * (kept > 0.5)).astype(np.uint8)


def _cut_short(inked: Box, frame: Box, shape: tuple[int, ...]) -> bool:
    """Whether the ink reaches an edge of the frame, with more of the picture beyond it."""
    whole = Box(0, 0, shape[1], shape[0])
    sides = zip(inked.edges, frame.edges, whole.edges, strict=True)
    return any(abs(ink - edge) <= 1 and edge != end for ink, edge, end in sides)
