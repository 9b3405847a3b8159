"""Resample a capture onto an even grid, free of the pad's position, scale and clock."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edge_agent.arrays import Complexes, Floats
from edge_agent.features.pen.rate import inferred_rate
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature

MIN_POINTS = 8
MIN_FRAMES = 24
MAX_FRAMES = 512
FRAME_MS = 10.0
RHYTHM_FRAME_MS = 8.0  # finer, since the ink is all that there is to go by
FRAME_LENGTH = 0.04  # along the ink, in radii, for captures with no time
MAX_PAUSE_MS = 150.0
MAX_JUMP = 0.5  # in radii: what a pen lift counts for where there is no time
LIFT_MS, JUMP_MS = 25.0, 105.0  # with only rhythm: for any lift, and for one across a radius
SLOWEST = 0.0006  # radii in a millisecond: a slower pen repeats its points, which pads drop
OVERSAMPLING = 2  # so that smoothing sees every point of a 200 Hz pad

MIN_THICKNESS = 0.02  # spread across the main axis, over the spread along it
MIN_DURATION_MS = 100.0
MAX_INTERVAL_MS = 500.0


@dataclass(frozen=True)
class Resampled:
    """`OVERSAMPLING` samples for each frame. Pen lifts are bridged by straight lines."""

    position: Complexes
    """x + iy with y downwards, centred, in radii: the ink's RMS distance from its centre."""
    down: Floats
    """1 on the pad, 0 in the air."""
    pressure: Floats | None
    stretch: float
    """How many usual frames one frame spans: above 1 where `MAX_FRAMES` applies."""
    centre: complex
    radius: float


@lru_cache(maxsize=1)  # a query is checked, embedded and judged for its pace, one after the other
def resample(signature: PenSignature, kind: Kind) -> Resampled:
    """Resample a capture by time, or by length of ink for `Kind.SHAPE`."""
    if len(signature.xy) < MIN_POINTS:
        raise signature.refusal(
            f"too few points to verify: {len(signature.xy)}, like a dot or a single line; "
            f"a signature has at least {MIN_POINTS}"
        )
    points = signature.points
    lifts = signature.starts[1:]
    lengths = np.abs(spans := points[1:] - points[:-1])
    centre, radius = _extent(signature, points[1:] - spans / 2, spans, lengths * ~lifts)

    steps: Floats
    if kind is Kind.SHAPE:
        lengths /= radius
        steps = np.where(lifts, np.minimum(lengths, MAX_JUMP), lengths) / FRAME_LENGTH
    elif kind is Kind.RHYTHM:
        steps = _ticks(signature, lengths / radius) / RHYTHM_FRAME_MS
    else:
        steps = _intervals(signature, lengths > 0) / FRAME_MS
    knots = np.concatenate(([0.0], steps.cumsum()))
    length = float(knots[-1])
    frames = min(max(round(length), MIN_FRAMES), MAX_FRAMES)
    samples = frames * OVERSAMPLING
    grid = np.arange(0.5, samples) * (length / samples)

    pressure = None
    if kind is Kind.PRESSURE and signature.pressure is not None:
        pressure = np.interp(grid, knots, signature.pressure)
    return Resampled(
        position=np.asarray(np.interp(grid, knots, (points - centre) / radius), complex),
        down=1.0 - signature.starts[knots.searchsorted(grid)],
        pressure=pressure,
        stretch=length / frames,
        centre=centre,
        radius=radius,
    )


def writing_ms(signature: PenSignature) -> float:
    """How long the pen moves on the pad, as `Kind.RHYTHM` counts it."""
    sampled = resample(signature, Kind.RHYTHM)
    return max(float(sampled.down.sum()), 1) * sampled.stretch * RHYTHM_FRAME_MS / OVERSAMPLING


def _extent(
    signature: PenSignature, middles: Complexes, spans: Complexes, ink: Floats
) -> tuple[complex, float]:
    """The ink's centre and radius. Weighting by length makes both free of speed and rate."""
    total = ink.sum()
    if total < 1e-100:
        raise signature.refusal("the capture is only dots: the pen never moved on the pad")
    share = ink / total
    centre = complex(middles.dot(share))
    offsets = middles - centre
    # A segment's own second moment is its span squared over 12.
    by_offset, by_span = offsets * share, spans * share
    moment = (np.vdot(offsets, by_offset) + np.vdot(spans, by_span) / 12).real
    elongation = abs(offsets.dot(by_offset) + spans.dot(by_span) / 12)
    if moment - elongation <= MIN_THICKNESS**2 * (moment + elongation):
        raise signature.refusal("the capture is a straight line, not a signature")
    return centre, math.sqrt(moment)


def _ticks(signature: PenSignature, lengths: Floats) -> Floats:
    """Milliseconds from each point to the next, as far as a pad with no timestamps shows them."""
    usual: Floats | float
    if signature.has_time:
        usual = _intervals(signature, lengths > 0)
    else:
        usual = 1000 / (signature.rate or inferred_rate([signature]))
    lifts = LIFT_MS + JUMP_MS * np.sqrt(lengths)
    return np.where(signature.starts[1:], lifts, np.minimum(usual, lengths / SLOWEST))


def _intervals(signature: PenSignature, moved: np.ndarray) -> Floats:
    """Milliseconds from each point to the next, with pauses shortened and clock slips mended."""
    assert signature.time is not None
    steps = np.maximum(signature.time[1:] - signature.time[:-1], 0.0)
    advancing = steps > 0
    if (total := steps.sum()) < MIN_DURATION_MS:
        raise signature.refusal(
            f"the capture lasts {total:.3g} ms: time must rise and be in milliseconds, "
            "and this looks like seconds"
        )
    if 2 * np.count_nonzero(steps > MAX_INTERVAL_MS) > np.count_nonzero(advancing):
        raise signature.refusal(
            f"most points are over {MAX_INTERVAL_MS:.0f} ms apart: time must be in "
            "milliseconds, and this looks like a smaller unit"
        )
    if signature.tick is None:
        _refuse_odd_clock(signature, steps[advancing])
    steps = np.minimum(steps, MAX_PAUSE_MS)
    if not advancing.all():
        steps = _spread_repeats(steps, advancing, signature.starts)
    return _shorten_rests(steps, moved)


def _refuse_odd_clock(signature: PenSignature, steps: Floats) -> None:
    """A sample counter, hundredths of a second or tenths of a millisecond, in a bare column."""
    usual, total = float(np.sort(steps)[len(steps) // 2]), steps.sum()  # np.median is slow
    if (usual <= 2 and total < 1000) or (steps == 1).all() or (usual >= 45 and total >= 8000):
        raise signature.refusal(
            f"its points are {usual:g} apart in time, {total:g} in all, which is unlike "
            "milliseconds; if it is, say so in the heading, as t (ms), or give the time unit"
        )


def _spread_repeats(steps: Floats, advancing: np.ndarray, starts: np.ndarray) -> Floats:
    """Points that share a timestamp share out the interval that follows, within their stroke."""
    anchored = np.ones(len(starts), bool)
    anchored[1:-1] = advancing[:-1] | starts[1:-1] | starts[2:]
    clock = np.concatenate(([0.0], steps.cumsum()))
    mended: Floats = np.interp(np.arange(len(clock)), anchored.nonzero()[0], clock[anchored])
    return mended[1:] - mended[:-1]


def _shorten_rests(steps: Floats, moved: np.ndarray) -> Floats:
    """A pen that rests on the pad is a pause too, however many points it takes."""
    resting = (steps * ~moved).cumsum()
    if resting[-1] <= MAX_PAUSE_MS:
        return steps
    rested = resting - np.maximum.accumulate(resting * moved)
    return np.where(rested > MAX_PAUSE_MS, 0.0, steps)
