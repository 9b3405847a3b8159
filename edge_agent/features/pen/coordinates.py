"""The preprocessing of arXiv 2406.06597."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.signatures.pen import PenSignature

LENGTH = 800
GENUINE, FORGED = 0, 1


def coordinates(signatures: Sequence[Any]) -> Floats:
    """(signatures, 2, LENGTH): x and y less their centroid, over their range, and then zeros."""
    batch = np.zeros((len(signatures), 2, LENGTH), np.float32)
    for row, signature in zip(batch, signatures, strict=True):
        xy = _fitted(signature)
        spans = np.ptp(xy, axis=1, keepdims=True)
        row[:, : xy.shape[1]] = (xy - xy.mean(axis=1, keepdims=True)) / np.where(spans, spans, 1)
    return batch


def _fitted(signature: PenSignature) -> Floats:
    """A longer capture is resampled, so that its end still counts."""
    xy, count = signature.upright.T, len(signature.xy)
    if count <= LENGTH:
        return xy
    places = np.linspace(0, count - 1, LENGTH)
    return np.array([np.interp(places, np.arange(count), axis) for axis in xy])
