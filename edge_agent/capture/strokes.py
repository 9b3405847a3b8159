"""Build a signature from what most terminal formats decode to: points, and where strokes start."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_agent.arrays import Bools, Floats, Ints
from edge_agent.capture.lifts import without_lift_marks
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import MAX_POINTS, PenSignature

PEN_UP = 65535


def refuse_over_limit(points: int) -> None:
    """Readers call this with a quick count, before the work of decoding."""
    if points > MAX_POINTS:
        raise CaptureError(f"the capture is over the limit of {MAX_POINTS:,} points")


def starts_of(lengths: Sequence[int]) -> Bools:
    return np.diff(np.repeat(np.arange(len(lengths)), lengths), prepend=-1) > 0


def from_strokes(strokes: Sequence[Floats | Ints]) -> PenSignature:
    """Each stroke is (points, 2)."""
    xy = np.concatenate([np.empty((0, 2)), *strokes]).astype(float)
    return PenSignature(xy, starts_of([len(stroke) for stroke in strokes]))


def evenly_spaced(signature: PenSignature, step: float) -> PenSignature:
    """The ink alone, with points about `step` of its size apart."""
    step *= np.ptp(signature.xy, axis=0).max()
    gone = [np.append(0, np.hypot(*np.diff(s, axis=0).T)).cumsum() for s in signature.strokes]
    counts = [int(np.ceil(along[-1] / step)) + 1 for along in gone]
    refuse_over_limit(sum(counts))
    strokes = [
        np.column_stack([np.interp(np.linspace(0, along[-1], count), along, c) for c in stroke.T])
        for stroke, along, count in zip(signature.strokes, gone, counts, strict=True)
    ]
    return replace(from_strokes(strokes), y_up=signature.y_up, aspect=signature.aspect)


def between_lifts(points: Floats | Ints, lifted: Bools) -> PenSignature:
    """For formats in which a special point lifts the pen."""
    starts = np.append(True, lifted)[:-1]
    return without_lift_marks(PenSignature(points[~lifted].astype(float), starts[~lifted]))


def joined(xy: Floats, starts: Bools) -> PenSignature:
    """For pieces of a drawing: one that begins where the last ended continues its stroke."""
    pieces = PenSignature(xy, starts)
    touches = np.abs(np.diff(pieces.xy, axis=0)).max(axis=1) <= 1e-4 * np.ptp(xy, axis=0).max()
    repeated = np.append(False, touches)
    lands = starts & ~repeated
    keep = ~(repeated & (starts | np.append(False, lands[:-1])))
    return PenSignature(xy[keep], starts[keep])
