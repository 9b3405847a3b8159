"""A capture as it comes when a hand slips, and as other pads record it. Sizes are in diagonals."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from edge_agent import PenSignature


def rows(signature, index):
    time, pressure = (None if c is None else c[index] for c in (signature.time, signature.pressure))
    xy, starts = signature.xy[index], signature.starts[index]
    return replace(signature, xy=xy, starts=starts, time=time, pressure=pressure)


def terminal(signature, pixels=400):
    """No time or pressure, whole pixels, and no repeated point."""
    xy = signature.upright - signature.upright.min(axis=0)
    xy = np.rint(xy * pixels / xy.max())
    moved = np.append(True, np.diff(xy, axis=0).any(axis=1)) | signature.starts
    return PenSignature(xy[moved], signature.starts[moved])


def at_30_hertz(signature):
    ticks = np.diff(signature.time // (1000 / 30), prepend=np.inf) != 0
    return rows(signature, ticks | signature.starts)


def simplified(signature, tolerance):
    """Only the corners, as a vector format keeps them."""
    xy = signature.upright - signature.upright.min(axis=0)
    strokes = np.split(
        np.float32(xy / np.hypot(*xy.max(axis=0))), signature.starts.nonzero()[0][1:]
    )
    corners = [cv2.approxPolyDP(stroke, tolerance, False)[:, 0] for stroke in strokes]
    starts = np.concatenate([np.arange(len(stroke)) == 0 for stroke in corners])
    return PenSignature(np.concatenate(corners), starts)


def _diagonal(signature):
    return np.hypot(*np.ptp(signature.xy, axis=0))


def _spot(signature, rng, far):
    """Anywhere in the signature's box, or 0.1 to 1 diagonals outside it."""
    low, high, size = signature.xy.min(axis=0), signature.xy.max(axis=0), _diagonal(signature)
    while far:
        spot = rng.uniform(low - size, high + size)
        if 0.1 < np.hypot(*(spot - spot.clip(low, high))) / size < 1:
            return spot
    return rng.uniform(low, high)


def touched(signature, at, xy, pause):
    """With one more stroke before point `at`, and `pause` milliseconds on either side of it."""
    count, total = len(xy), len(signature.xy)
    longer = rows(signature, np.insert(np.arange(total), at, [min(at, total - 1)] * count))
    points, starts, time = longer.xy.copy(), longer.starts.copy(), longer.time
    points[at : at + count], starts[at : at + count] = xy, False
    starts[at : at + count + 1 : count] = True
    if time is not None:
        time = time.copy()
        time[at : at + count] = time[max(at - 1, 0)] + pause + 10 * np.arange(count)
        time[at + count :] += 2 * pause + 10 * count
    return replace(longer, xy=points, starts=starts, time=time)


def tap(signature, rng, when=None, far=True, points=(1, 4), wobble=0.001, slide=0.0):
    lifts = np.flatnonzero(signature.starts)[1:]
    places = {
        "before": 0,
        "during": rng.choice(lifts) if len(lifts) else len(signature.xy) // 2,
        "after": len(signature.xy),
    }
    count = rng.integers(*points)
    shape = rng.normal(0, wobble, (count, 2)) + np.linspace(0, rng.uniform(-slide, slide, 2), count)
    xy = _spot(signature, rng, far) + shape * _diagonal(signature)
    pause = np.exp(rng.uniform(np.log(150), np.log(3000)))
    return touched(signature, places[when or rng.choice(list(places))], xy, pause)


def taps(signature, rng):
    for _ in range(3):
        signature = tap(signature, rng)
    return signature


def finger(signature, rng, pattern, far=True, moving=False):
    """Some points are those of another finger, which rests, or moves along with the pen."""
    total, starts = len(signature.xy), np.flatnonzero(signature.starts)
    first = rng.integers(total)
    index = {
        "points": rng.choice(total, 3),
        "run": first + np.arange(rng.integers(2, 7)),
        "alternating": first + 2 * np.arange(rng.integers(4, 12)),
        "ends": rng.choice(starts) + np.arange(rng.integers(1, 4)) * rng.choice([-1, 1]) - 1,
    }[pattern] % total
    xy, spot = signature.xy.copy(), _spot(signature, rng, far)
    drift = xy[index] - xy[index[0]] if moving else 0
    xy[index] = spot + drift + rng.normal(0, 0.001 * _diagonal(signature), (len(index), 2))
    return replace(signature, xy=xy)


SLIPS = {
    "far tap, before": partial(tap, when="before"),
    "far tap, during": partial(tap, when="during"),
    "far tap, after": partial(tap, when="after"),
    "tap on the signature, before": partial(tap, when="before", far=False),
    "tap on the signature, during": partial(tap, when="during", far=False),
    "tap on the signature, after": partial(tap, when="after", far=False),
    "three taps": taps,
    "resting palm": partial(tap, points=(20, 80), wobble=0.004),
    "smear": partial(tap, points=(5, 15), slide=0.03),
    "second finger, single points": partial(finger, pattern="points"),
    "second finger, a run": partial(finger, pattern="run"),
    "second finger, alternating": partial(finger, pattern="alternating"),
    "second finger, at a stroke's end": partial(finger, pattern="ends"),
    "second finger, moving": partial(finger, pattern="run", moving=True),
    "second finger, on the signature": partial(finger, pattern="run", far=False),
}


def point_array(data):
    """Any bytes, read as little-endian pairs of 16-bit numbers."""
    xy = np.frombuffer(data[: len(data) // 4 * 4], "<u2").reshape(-1, 2)
    return PenSignature(xy, np.arange(len(xy)) == 0)


def _bytes(signature):
    return terminal(signature).xy.astype("<u2").tobytes()


def _wrong_order(signature, _):
    coarse = terminal(signature)
    return replace(coarse, xy=coarse.xy.astype("<u2").byteswap())


def _shuffled(signature, rng, columns):
    xy = signature.xy.copy()
    xy[:, columns] = rng.permutation(xy[:, columns])
    return replace(signature, xy=xy)


def _tied(signature, _):
    """Rows of 0,0 that stand for pen lifts, read as points."""
    coarse = terminal(signature)
    xy = np.insert(coarse.xy + 200, [*np.flatnonzero(coarse.starts), len(coarse.xy)], 0, axis=0)
    return PenSignature(xy, np.arange(len(xy)) == 0)


MISREADINGS = {
    "wrong byte order": _wrong_order,
    "nibble text as binary": lambda s, _: point_array(
        bytes(48 + half for byte in _bytes(s) for half in divmod(byte, 16))
    ),
    "CSV as binary": lambda s, _: point_array("".join(f"{x:g},{y:g}\n" for x, y in s.xy).encode()),
    "UTF-16 as binary": lambda s, _: point_array(_bytes(s).decode("latin-1").encode("utf-16-le")),
    "one byte out of step": lambda s, _: point_array(_bytes(s)[1:]),
    "floats as 16-bit numbers": lambda s, _: point_array(s.xy.astype("<f4").tobytes()),
    "random bytes": lambda _, rng: point_array(rng.bytes(4 * rng.integers(30, 500))),
    "rows shuffled": partial(_shuffled, columns=[0, 1]),
    "rows shuffled, no time": lambda s, rng: _shuffled(terminal(s), rng, [0, 1]),
    "one column shuffled": partial(_shuffled, columns=[1]),
    "one column shuffled, no time": lambda s, rng: _shuffled(terminal(s), rng, [1]),
    "time and y swapped": lambda s, _: replace(s, xy=np.c_[s.xy[:, 0], s.time], time=s.xy[:, 1]),
    "lifts read as a point": _tied,
}
