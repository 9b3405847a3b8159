"""Notice a capture that was seen before. Nobody signs twice as alike as a disguised copy is.

A trace is a small, fixed-size sketch of the ink alone. It needs no model, so it outlives releases,
and changing a copy's timing or pressure does not hide it.
"""

from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Complexes, Floats
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

# A pen's lengths are in units of four RMS radii, which is about a signature's width.
CURVE_POINTS = 512
PEN_LIMIT = 0.0044
_LEAST_STEP = 0.006  # shorter steps are mostly jitter, which would lengthen the line
_PROBES = 64
_UNIT = 2**14
_EVEN = np.linspace(0, 1, CURVE_POINTS)
_ORDER = 0.15  # the pull towards the same part of the line, where it crosses itself

THUMBNAIL = (48, 32)
PICTURE_LIMIT = 0.045


class PenTrace:
    def __init__(self, signature: PenSignature):
        xy = signature.upright - signature.upright[0]
        points = (xy / np.hypot(*np.ptp(xy, axis=0))).view(complex)[:, 0].tolist()
        kept = [last := points[0]]
        for point in points:
            if abs(point - last) > _LEAST_STEP:
                kept.append(last := point)
        line = np.array(kept)
        along = np.append(0, np.abs(np.diff(line)).cumsum())
        along /= along[-1]
        curve = np.interp(_EVEN, along, line)
        centre, size = curve.mean(), 4 * curve.std()
        curve, line = (curve - centre) / size, (line - centre) / size
        self.data = np.rint(curve.view(float).clip(-1.9, 1.9) * _UNIT).astype("<i2").tobytes()
        # The pad's own points: after resampling, they alone still lie on the first line.
        picks = np.linspace(0, len(line) - 1, min(_PROBES, len(line))).astype(int)
        self._probes, self._along = line[picks], along[picks]

    def repeats(self, earlier: Sequence[bytes]) -> bool:
        if not (earlier := [data for data in earlier if len(data) == len(self.data)]):
            return False
        flat = np.frombuffer(b"".join(earlier), "<i2") / np.float32(_UNIT)
        curves = flat.view(np.complex64).reshape(-1, CURVE_POINTS)
        probes, along, coarse = self._probes[::2], self._along[::2], curves[:, ::2]
        nudged = _nudged(probes, _offsets(probes, along, coarse))
        rough = np.abs(_offsets(nudged, along, coarse)).mean(axis=1)
        return bool((self._distances(curves[rough.argsort()[:3]]) < PEN_LIMIT).any())

    def _distances(self, curves: Complexes) -> Floats:
        """How far three in four probes lie from each curve, once moved, scaled and turned to it."""
        probes = self._probes
        offsets = _offsets(probes, self._along, curves)
        error = np.inf
        for _ in range(12):
            before, error = error, np.abs(offsets).mean(axis=1)
            if (error > 0.97 * before).all():
                break
            probes = _nudged(probes, offsets)
            offsets = _offsets(probes, self._along, curves)
        return np.sort(np.abs(offsets))[:, 3 * len(self._along) // 4]


def _nudged(probes: Complexes, offsets: Complexes) -> Complexes:
    """Moved, scaled and turned against the offsets. It overshoots, as they show only one axis."""
    centred = probes - probes.mean(axis=-1, keepdims=True)
    twist = np.vecdot(centred, offsets) / (np.vecdot(centred, centred) + 1e-12)
    nudged: Complexes = probes - 1.5 * (offsets.mean(axis=1)[:, None] + twist[:, None] * centred)
    return nudged


def _offsets(probes: Complexes, along: Floats, curves: Complexes) -> Complexes:
    """(curves, probes): from the nearest place on each curve to each probe."""
    steps = curves[:, 1:] - curves[:, :-1]
    middles, order = (
        curves[:, 1:] - steps / 2,
        np.arange(steps.shape[1]) * (_ORDER / steps.shape[1]),
    )
    # Squared distances, less what is the same for a whole row, as one matrix product.
    targets = np.empty((len(curves), 4, steps.shape[1]), np.float32)
    targets[:, 0], targets[:, 1], targets[:, 2] = middles.real, middles.imag, order
    targets[:, 3] = -0.5 * (targets[:, :3] ** 2).sum(axis=1)
    sources = np.ones((*probes.shape, 4), np.float32)
    sources[..., 0], sources[..., 1], sources[..., 2] = probes.real, probes.imag, _ORDER * along
    nearest = np.arange(len(curves))[:, None], (sources @ targets).argmax(axis=2)
    away, step = probes - middles[nearest], steps[nearest]
    slide = (away * step.conj()).real / (np.abs(step) ** 2 + 1e-12)
    offsets: Complexes = away - step * slide.clip(-0.5, 0.5)
    return offsets


class PictureTrace:
    def __init__(self, signature: ImageSignature):
        places, spans = signature.ink.outline
        share = np.abs(spans) / np.abs(spans).sum()
        places = places - places @ share
        wide, high = np.sqrt(places.real**2 @ share), np.sqrt(places.imag**2 @ share)
        across = _blurred(places.real / (2.2 * wide), THUMBNAIL[0])
        down = _blurred(places.imag / (2.4 * max(high, wide / 4)), THUMBNAIL[1])
        ink = (across * share) @ down.T
        self.data = np.rint(255 * ink / ink.max()).astype(np.uint8).tobytes()

    def repeats(self, earlier: Sequence[bytes]) -> bool:
        earlier = [data for data in earlier if len(data) == len(self.data)]
        flat = np.frombuffer(b"".join([self.data, *earlier]), np.uint8).astype(np.float32)
        rows = flat.reshape(-1, len(self.data))
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return bool((1 - rows[1:] @ rows[0] < PICTURE_LIMIT).any())


def _blurred(places: Floats, cells: int) -> Floats:
    """(cells, places): how much of each place falls in each cell from -1 to 1."""
    distances = (places - np.linspace(-1, 1, cells, dtype=np.float32)[:, None]) * (cells - 1) / 2
    weights: Floats = np.exp(-0.5 * np.minimum((distances / 0.6) ** 2, 40))
    return weights


Trace = PenTrace | PictureTrace


def is_outdated(data: bytes) -> bool:
    """Whether tracing the capture again, where it is still held, would catch more copies."""
    return False


def trace_of(signature: Signature) -> Trace:
    return PictureTrace(signature) if isinstance(signature, ImageSignature) else PenTrace(signature)
