"""Lay several signatures end to end, so that the encoder takes them in one run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.frontend import Frontend


@dataclass(frozen=True)
class Packed:
    frames: Floats
    """(CHANNELS, STRIDE * steps)"""
    mask: Floats
    """(steps,): 1 inside a signature. The encoder zeroes the rest after every layer."""
    order: Floats
    """(steps,): from 0 to 1 along each signature."""
    spans: list[slice]
    """Each signature's steps."""

    @property
    def inputs(self) -> dict[str, Floats]:
        return {"frames": self.frames, "mask": self.mask, "order": self.order}


def pack(
    sequences: Sequence[Floats], frontend: Frontend, round_up: bool = False, least: int = 0
) -> Packed:
    """CUDA and torch plan anew for each length. So `round_up` pads to one of a few, and `least`
    to that many steps.
    """
    spans, start, stride = [], 0, frontend.STRIDE
    for sequence in sequences:
        spans.append(slice(start, start + sequence.shape[1] // stride))
        start = spans[-1].stop + frontend.GAP
    unit = 1 << max(spans[-1].stop.bit_length() - 3, 5) if round_up else 1
    steps = max(-(-spans[-1].stop // unit) * unit, least)
    frames = np.zeros((frontend.CHANNELS, steps * stride), np.float32)
    mask, order = np.zeros((2, steps), np.float32)
    for sequence, span in zip(sequences, spans, strict=True):
        count = span.stop - span.start
        mask[span], order[span], length = 1, np.arange(0.5, count) / count, count * stride
        frames[:, span.start * stride : span.stop * stride] = sequence[: len(frames), :length]
    return Packed(frames, mask, order, spans)


def blank(frontend: Frontend, signatures: int) -> Packed:
    """Input of the right shape, for a first run."""
    return pack(
        [np.zeros((frontend.CHANNELS, 16 * frontend.STRIDE), np.float32)] * signatures, frontend
    )
