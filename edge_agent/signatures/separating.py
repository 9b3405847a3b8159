"""From the cleaner's answers, to the signature's ink at the picture's own resolution."""

import cv2
import numpy as np

from edge_agent.arrays import Bools, Floats, Pixels
from edge_agent.signatures.views import CLOSE_UP

LEAST_CHANCE = 0.4  # that a pixel is the signature's
SURE_PIECE = 0.75  # the mean chance at which a piece of ink is kept whole
LEAST_PIECE = 0.6  # and under which it is a crumb of print


def separated(even: Pixels, view: Floats, chances: Floats) -> tuple[Pixels, float]:
    """The picture without its print, and the share of its ink that may be wrongly kept or lost.

    It has its own greys where the signature is alone, and an estimate where it is under print.
    """
    own, ink, marks = chances
    alone = ink * (1.02 - marks)
    depth = float((view * alone).sum() / (ink * alone).sum())  # of a full stroke
    dark = view > 0.4 * depth
    # Writing that touches no print is one piece, and stays whole where a few pixels are unsure.
    whole = _mean_of_piece(dark, dark, own) > SURE_PIECE
    kept = (own > LEAST_CHANCE) | cv2.dilate(whole.view(np.uint8), np.ones((3, 3))).view(bool)
    kept &= _mean_of_piece(kept, dark, own) > LEAST_PIECE
    unsure = np.where(kept, 1 - own, own)[dark].sum() / max((kept & dark).sum(), 1)

    covered = CLOSE_UP.unfit(np.clip(2 * marks - 0.15, 0, 1), even.shape)
    estimate = CLOSE_UP.unfit(255 * depth * ink, even.shape)
    darkness = (255 - even).astype(np.float32)
    darkness -= covered * np.maximum(darkness - estimate, 0)
    darkness *= CLOSE_UP.unfit(kept.astype(np.float32), even.shape) > 0.5
    return 255 - darkness.astype(np.uint8), float(unsure)


def _mean_of_piece(mask: Bools, counted: Bools, values: Floats) -> Floats:
    """For each pixel of the mask, the mean over the counted pixels that it is connected with."""
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    at = pieces[counted := counted & mask]
    means = np.bincount(at, values[counted], count) / np.bincount(at, minlength=count).clip(1)
    return np.asarray(means, np.float32).take(np.asarray(pieces, np.int32))
