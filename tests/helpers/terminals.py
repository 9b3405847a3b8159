"""Captures with no timestamps, with their rhythm and without."""

from dataclasses import replace

import cv2
import numpy as np

from edge_agent.augment.terminal import at_rate, on_terminal
from edge_agent.capture import strokes


def terminal(signature, factor=1):
    """On 400 pixels, at `factor` times the tablet's rate."""
    return on_terminal(signature if factor == 1 else at_rate(signature, factor))


def evenly_spaced(signature, pixels=3):
    return strokes.evenly_spaced(signature, pixels / 400)


def simplified(signature, pixels=1):
    slack = pixels * np.ptp(signature.xy, axis=0).max() / 400
    corners = [cv2.approxPolyDP(s.astype("f"), slack, False)[:, 0] for s in signature.strokes]
    return replace(strokes.from_strokes(corners), y_up=signature.y_up)
