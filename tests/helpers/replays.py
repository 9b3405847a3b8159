"""A captured signature, as a thief might disguise it."""

from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from edge_agent import PenSignature, decode_signature
from tests.helpers.pictures import saved


def moved(signature, rng):
    return replace(signature, xy=signature.xy * rng.uniform(0.3, 3) + rng.uniform(-999, 999, 2))


def jittered(signature, rng):
    noise = rng.normal(0, 0.002 * np.ptp(signature.xy[:, 0]), signature.xy.shape)
    return replace(signature, xy=signature.xy + noise)


def resampled(signature, rng, rate=None):
    """Each stroke at 60 to 200 Hz."""
    clock, interval = (
        np.maximum.accumulate(signature.time),
        1000 / (rate or rng.choice([60, 75, 133, 200])),
    )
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


def _mapped(signature, matrix):
    return replace(signature, xy=signature.xy @ np.transpose(matrix))


def _turn(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def _either_way(rng, least, most):
    return float(rng.choice([-1, 1]) * rng.uniform(least, most))


def sheared(signature, rng):
    return _mapped(signature, [[1, _either_way(rng, 0.1, 0.5)], [0, 1]])


def stretched(signature, rng):
    return replace(signature, aspect=2 ** _either_way(rng, 0.2, 1))


def turned(signature, rng):
    """By a quarter turn, which `verify` puts right, or by any angle; mirrored one time in four."""
    angle = rng.choice([90, 270, rng.uniform(-20, 20), rng.uniform(0, 360)])
    return _mapped(signature, _turn(angle) * [rng.choice([1, 1, 1, -1]), 1])


def _strokes(signature):
    return np.split(np.arange(len(signature.xy)), np.flatnonzero(signature.starts)[1:])


def _rewritten(signature, strokes, xy=None):
    """These strokes of point numbers, in this order, on a clock that still runs forwards."""
    at = np.concatenate(strokes)
    starts = np.concatenate([np.arange(len(stroke)) == 0 for stroke in strokes])
    steps = np.abs(np.diff(signature.time[at], prepend=signature.time[at[0]]))
    return replace(
        signature,
        xy=signature.xy[at] if xy is None else xy,
        starts=starts | (signature.starts[at] & (np.diff(at, prepend=-1) == 1)),
        time=np.where(starts, steps.clip(50, 300), steps).cumsum(),
        pressure=None if signature.pressure is None else signature.pressure[at],
    )


def _added(signature, rng, mark):
    """With a stroke before, between or after the others, on or near the ink."""
    strokes, size = _strokes(signature), np.ptp(signature.xy, axis=0)
    mark = signature.xy.min(axis=0) + rng.uniform(-0.2, 1.2, 2) * size + mark * size.max()
    inks, at = signature.strokes, rng.choice([0, len(strokes), rng.integers(len(strokes))])
    strokes.insert(at, np.arange(len(mark)) % len(signature.xy))
    inks.insert(at, mark)
    return _rewritten(signature, strokes, np.concatenate(inks))


def dotted(signature, rng):
    for _ in range(rng.integers(1, 4)):
        signature = _added(signature, rng, rng.normal(0, 0.002, (rng.integers(1, 5), 2)))
    return signature


def _flourish(rng):
    """(30, 2): a wavy stroke about the origin, 0.2 to 0.6 long."""
    along = np.linspace(-0.5, 0.5, 30)
    wave = np.column_stack([along, 0.15 * np.sin(rng.uniform(2, 12) * along)])
    return rng.uniform(0.2, 0.6) * wave @ _turn(rng.uniform(-30, 30))


def with_a_stroke(signature, rng):
    return _added(signature, rng, _flourish(rng))


def without_a_stroke(signature, rng):
    """Any with under a third of the points, or else a fifth of the points from the middle."""
    strokes, count = _strokes(signature), len(signature.xy)
    if short := [at for at, stroke in enumerate(strokes) if len(stroke) < count / 3]:
        del strokes[rng.choice(short)]
        return _rewritten(signature, strokes)
    return _rewritten(signature, np.split(np.arange(count), [2 * count // 5, 3 * count // 5])[::2])


def cut(signature, rng):
    """To 60 to 90% of its points, at either end or at both."""
    count = len(signature.xy)
    lost = int(rng.uniform(0.1, 0.4) * count)
    first = rng.choice([0, lost, lost // 2])
    return _rewritten(signature, [np.arange(first, first + count - lost)])


def twice(signature, rng):
    """On top of itself, or beside itself."""
    shift = np.ptp(signature.xy, axis=0) * [rng.choice([0, 0.02, 1.1]), 0]
    xy = np.concatenate([signature.xy, signature.xy + shift])
    return _rewritten(signature, 2 * _strokes(signature), xy)


def reordered(signature, rng):
    """The strokes shuffled, and half of them drawn backwards."""
    strokes = [stroke[:: rng.choice([1, -1])] for stroke in _strokes(signature)]
    return _rewritten(signature, [strokes[at] for at in rng.permutation(len(strokes))])


def joined(signature, rng):
    return replace(signature, starts=np.zeros_like(signature.starts))


def timeless(signature, rng):
    return replace(signature, time=None, pressure=None)


def on_a_terminal(signature, rng=None):
    """400 pixels across, with no repeated points and no time."""
    xy = np.rint(signature.xy * 400 / np.ptp(signature.xy, axis=0).max())
    kept = signature.starts | np.diff(xy, axis=0, prepend=xy[:1]).any(axis=1)
    return PenSignature(xy[kept], signature.starts[kept], y_up=signature.y_up)


def in_turn(*disguises):
    return lambda signature, rng: reduce(lambda s, disguise: disguise(s, rng), disguises, signature)


PEN = {
    "shifted and scaled": moved,
    "jittered": jittered,
    "resampled": resampled,
    "resampled, jittered, without time": in_turn(resampled, jittered, moved, timeless),
    "as a terminal's": on_a_terminal,
    "sheared": sheared,
    "stretched": stretched,
    "turned or mirrored": turned,
    "with dots": dotted,
    "with a stroke": with_a_stroke,
    "without a stroke": without_a_stroke,
    "without lifts": joined,
    "cut": cut,
    "written twice": twice,
    "reordered": reordered,
    "cut, dotted, sheared, stretched": in_turn(cut, dotted, sheared, stretched),
    "resampled, with a stroke, sheared, jittered": in_turn(
        resampled, with_a_stroke, sheared, jittered
    ),
}


def _recoded(pixels):
    return decode_signature(saved(pixels, "JPEG", quality=75))


def _resized(signature, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return _recoded(cv2.resize(signature.picture, None, fx=factor, fy=factor, interpolation=method))


def _warped(signature, matrix):
    """On a page that holds all of it."""
    height, width = signature.picture.shape
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ np.transpose(matrix)
    pixels = cv2.warpAffine(
        signature.picture,
        np.column_stack([matrix, -corners.min(axis=0)]).astype(float),
        np.ptp(corners, axis=0).astype(int).tolist(),
        flags=cv2.INTER_CUBIC,
        borderValue=float(np.median(signature.picture)),
    )
    return _recoded(pixels)


def _dark(signature):
    """The rows and the columns of the clearly dark pixels."""
    pixels = signature.picture
    return np.nonzero(pixels < (np.median(pixels) + pixels.min()) / 2)


def tilted(signature, rng):
    return _warped(signature, _turn(_either_way(rng, 2, 15)))


def cropped(signature, rng):
    """Without 5 to 30% of the ink's width, at either end."""
    columns = _dark(signature)[1]
    lost = int(rng.uniform(0.05, 0.3) * np.ptp(columns))
    kept = slice(columns.min() + lost, None) if rng.random() < 0.5 else slice(columns.max() - lost)
    return _recoded(signature.picture[:, kept])


def marked(signature, rng):
    """With a stroke and a dot in the signature's own ink."""
    rows, columns = _dark(signature)
    pixels, grey = signature.picture.copy(), int(np.median(signature.picture[rows, columns]))
    start, dot = rng.uniform([columns.min(), rows.min()], [columns.max(), rows.max()], (2, 2))
    mark = start + _flourish(rng) * np.ptp(columns)
    cv2.polylines(pixels, [mark.astype(np.int32)], False, grey, 2, cv2.LINE_AA)
    cv2.circle(pixels, dot.astype(int).tolist(), 4, grey, -1)
    return _recoded(pixels)


PICTURE = {
    "recoded": lambda s, rng: _resized(s, 1),
    "shrunk and recoded": lambda s, rng: _resized(s, rng.uniform(0.5, 0.9)),
    "enlarged and recoded": lambda s, rng: _resized(s, rng.uniform(1.1, 2)),
    "tilted": tilted,
    "turned or mirrored": lambda s, rng: _warped(
        s, _turn(rng.choice([90, 180, 270, rng.uniform(0, 360)])) * [rng.choice([1, -1]), 1]
    ),
    "sheared and stretched": lambda s, rng: _warped(
        s, [[1, _either_way(rng, 0.1, 0.3)], [0, 2 ** _either_way(rng, 0.1, 0.5)]]
    ),
    "cropped": cropped,
    "marked": marked,
    "cropped, marked, tilted": in_turn(cropped, marked, tilted),
}


def drawn(signature, rng):
    """As a picture 300 to 900 pixels across, with a pen from 1 pixel to 2% of that."""
    size, xy = rng.uniform(300, 900), signature.upright
    xy = (xy - xy.min(axis=0)) * size / np.ptp(xy, axis=0).max() + 30
    pixels = np.full(xy.max(axis=0).astype(int)[::-1] + 30, 255, np.uint8)
    strokes = np.split(np.rint(16 * xy).astype(np.int32), np.flatnonzero(signature.starts)[1:])
    cv2.polylines(pixels, strokes, False, 0, int(rng.uniform(1, size / 50)), cv2.LINE_AA, 4)
    return decode_signature(saved(pixels))


DRAWN = {
    "drawn": drawn,
    "cut, sheared, drawn": in_turn(cut, sheared, drawn),
    "drawn, marked, tilted": in_turn(drawn, marked, tilted),
}
