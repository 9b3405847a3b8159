"""The finder's steps: glance, locate and clean."""

from dataclasses import replace

import cv2
import numpy as np

from edge_agent.arrays import Pixels
from edge_agent.errors import CaptureError
from edge_agent.signatures.boxes import Box
from edge_agent.signatures.cleaning import bare_ink, ink_on_white, is_negative, whiten
from edge_agent.signatures.finder import Found, Networks
from edge_agent.signatures.image import PAPER
from edge_agent.signatures.locating import chance_of, located
from edge_agent.signatures.separating import separated
from edge_agent.signatures.views import CLOSE_UP, GLANCE, PAGE, surroundings

BARE, LIKELY_BARE, MAYBE_BARE = 0.75, 0.5, 0.03  # the glance's chance of nothing but a signature
ALL_THE_INK = 0.94  # a search that keeps this share of a crop's ink has found no print
SURE, LEAST_CONFIDENCE = 0.55, 0.4  # the locator's, in a box
MOST_UNSURE, HOPELESS = 0.3, 0.6  # shares of the ink that the cleaner may have got wrong
SMALL = 450  # pixels: under this, strokes are matched better at twice the size
TRIES = 3  # at framing the whole of one signature

NOT_SURE = "it may be print or other writing"
UNCLEAR = "the signature is hard to tell from the print"
CUT = "part of the signature may have gone with the print"


def find(pixels: Pixels, networks: Networks) -> list[Found]:
    small = GLANCE.fit(pixels)
    # A page on a dark desk is light on dark too, but it is not thin.
    if is_negative(small) and not is_negative(np.asarray(cv2.erode(small, np.ones((15, 15))))):
        pixels, small = ~pixels, ~small
    bare = 1 - chance_of(networks("glance", GLANCE.read(small))).max()
    if bare >= BARE:
        return [Found(*bare_ink(pixels), bare=True)]
    kept = _searched(pixels, networks)
    if kept and bare < MAYBE_BARE:
        return kept
    try:
        whole = Found(*bare_ink(pixels), bare=True)
    except CaptureError:  # it names a blank, a dot or a line
        if kept:
            return kept
        raise
    if kept:
        return [whole] if _same_ink(kept[0], whole) else kept
    return [replace(whole, confidence=LEAST_CONFIDENCE, doubt=NOT_SURE)] * int(bare >= LIKELY_BARE)


def _same_ink(found: Found, whole: Found) -> bool:
    kept, there = (np.mean(one.ink < PAPER) * one.box.area for one in (found, whole))
    return bool(kept > ALL_THE_INK * there) and found.box.overlap(whole.box) > 0.7


def _searched(pixels: Pixels, networks: Networks) -> list[Found]:
    kept: list[Found] = []
    answers = networks("locator", PAGE.read(pixels))
    for box, confidence in located(answers, pixels.shape, LEAST_CONFIDENCE):
        found = _cleaned(pixels, box, networks)
        if found and all(found.box.shared(other.box) < found.box.area / 2 for other in kept):
            doubt = found.doubt or NOT_SURE * (confidence < SURE)
            kept.append(replace(found, confidence=confidence, doubt=doubt))
    return kept


def _cleaned(pixels: Pixels, box: Box, networks: Networks) -> Found | None:
    for _ in range(TRIES):
        frame = surroundings(box, pixels.shape)
        view = CLOSE_UP.read(part := pixels[frame.slices])
        if (zoom := 1 + (max(box.width, box.height) < SMALL)) > 1:
            part = np.asarray(
                cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
            )
        try:
            even, unsure = separated(whiten(part), view, chance_of(networks("cleaner", view)))
            inner, ink = ink_on_white(even)
        except CaptureError:
            return None
        if unsure > HOPELESS:
            return None
        box = Box.within(pixels.shape, *np.divide(inner.edges, zoom) + frame[:2] * 2)
        if not _cut_short(box, frame, pixels.shape):
            return Found(box, ink, doubt=UNCLEAR * (unsure > MOST_UNSURE))
        found, box = Found(box, ink, doubt=CUT), surroundings(box, pixels.shape)
    return found


def _cut_short(inked: Box, frame: Box, shape: tuple[int, ...]) -> bool:
    """Whether the ink reaches an edge of the frame, with more of the picture beyond it."""
    whole, reach = Box(0, 0, shape[1], shape[0]), 1 + max(frame.width, frame.height) // 80
    sides = zip(inked.edges, frame.edges, whole.edges, strict=True)
    return any(abs(ink - edge) <= reach and edge != end for ink, edge, end in sides)
