"""A captured signature, as a thief might disguise it."""

from dataclasses import replace

import cv2
import numpy as np

from edge_agent import PenSignature, decode_signature
from tests.helpers.pictures import saved


def moved(signature, rng):
    return replace(signature, xy=signature.xy * rng.uniform(0.3, 3) + rng.uniform(-999, 999, 2))


def jittered(signature, rng):
    noise = rng.normal(0, 0.002 * np.ptp(signature.xy[:, 0]), signature.xy.shape)
    return replace(signature, xy=signature.xy + noise)


def resampled(signature, rng):
    """Each stroke at 60 to 200 Hz."""
    clock, interval = np.maximum.accumulate(signature.time), rng.choice([16.7, 13.3, 7.5, 5])
    index = np.arange(len(clock))
    strokes = [
        np.interp(np.arange(clock[s[0]], clock[s[-1]] + 1e-3, interval), clock[s], s)
        for s in np.split(index, np.flatnonzero(signature.starts)[1:])
    ]
    at = np.concatenate(strokes)
    x, y, time = (np.interp(at, index, channel) for channel in (*signature.xy.T, clock))
    pressure = None if signature.pressure is None else np.interp(at, index, signature.pressure)
    starts = np.concatenate([np.arange(len(stroke)) == 0 for stroke in strokes])
    return PenSignature(np.column_stack([x, y]), starts, time, pressure, signature.y_up)


def plotted(signature):
    """The same ink at one speed, with the same pauses and in the same time."""
    lengths = np.hypot(*np.diff(signature.xy, axis=0, prepend=signature.xy[:1]).T) + 1e-6
    steps, down = np.diff(signature.time, prepend=signature.time[0]).clip(1, 150), ~signature.starts
    steps[down] = lengths[down] * steps[down].sum() / lengths[down].sum()
    return replace(signature, time=steps.cumsum())


PEN = {
    "shifted and scaled": moved,
    "jittered": jittered,
    "resampled": resampled,
    "all of these": lambda s, rng: moved(jittered(resampled(s, rng), rng), rng),
    "all, without time": lambda s, rng: replace(PEN["all of these"](s, rng), time=None),
}


def _resized(signature, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(signature.picture, None, fx=factor, fy=factor, interpolation=method)
    return decode_signature(saved(pixels, "JPEG", quality=75))


PICTURE = {
    "recoded": lambda s, rng: _resized(s, 1),
    "shrunk and recoded": lambda s, rng: _resized(s, rng.uniform(0.5, 0.9)),
    "enlarged and recoded": lambda s, rng: _resized(s, rng.uniform(1.1, 2)),
}
