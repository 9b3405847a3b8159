"""Captures with no timestamps, with their rhythm and without."""

import cv2
import numpy as np

from edge_agent import PenSignature
from edge_agent.augment.terminal import at_rate, on_terminal


def terminal(signature, factor=1):
    """On 400 pixels, at `factor` times the tablet's rate."""
    return on_terminal(signature if factor == 1 else at_rate(signature, factor))


def _restroked(signature, change):
    strokes = [change(stroke) for stroke in signature.strokes]
    starts = np.concatenate([np.arange(len(stroke)) == 0 for stroke in strokes])
    return PenSignature(np.concatenate(strokes), starts, y_up=signature.y_up)


def evenly_spaced(signature, pixels=3):
    step = pixels * np.ptp(signature.xy, axis=0).max() / 400

    def spaced(stroke):
        gone = np.append(0, np.hypot(*np.diff(stroke, axis=0).T)).cumsum()
        grid = np.arange(0, gone[-1] + 1e-9, step)
        return np.column_stack([np.interp(grid, gone, axis) for axis in stroke.T])

    return _restroked(signature, spaced)


def simplified(signature, pixels=1):
    slack = pixels * np.ptp(signature.xy, axis=0).max() / 400
    return _restroked(signature, lambda s: cv2.approxPolyDP(s.astype("f"), slack, False)[:, 0])
