"""Version-1 traces, which stores still hold of queries whose captures are gone."""

from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.guards.replay import fit
from edge_agent.guards.replay.affine import fitted, moved
from edge_agent.guards.replay.line import POINTS, line_of, unit
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

_CURVE_POINTS = 512
_THUMBNAIL = (48, 32)
_CURVE_BYTES, _THUMBNAIL_BYTES = 2048, 1536
_CURVE_RULE = fit.Rule(0.7, 0.016, 1, (0, 0, 0.33, 0), 0.5, patience=1)
_THUMBNAIL_LIMIT = 0.045


def is_outdated(data: bytes) -> bool:
    """Whether tracing the capture again, where it is still held, would catch more copies."""
    return len(data) in (_CURVE_BYTES, _THUMBNAIL_BYTES)


def repeats(signature: Signature, earlier: Sequence[bytes]) -> bool:
    if isinstance(signature, PenSignature):
        curves = b"".join(data for data in earlier if len(data) == _CURVE_BYTES)
        return bool(curves) and _curve_distance(signature, curves) < 1
    thumbnails = b"".join(data for data in earlier if len(data) == _THUMBNAIL_BYTES)
    return bool(thumbnails) and _thumbnail_distance(signature, thumbnails) < _THUMBNAIL_LIMIT


def _curve_distance(signature: PenSignature, data: bytes) -> float:
    """A curve is evenly spaced along the pen's path on the page, lifts included."""
    flat = np.frombuffer(data, "<i2") / np.float32(2**12)
    curves = flat.view(np.complex64).reshape(-1, _CURVE_POINTS)
    line = line_of(signature, joined=True)
    along = np.append(0, np.abs(np.diff(line.on_page)).cumsum())
    ours = np.interp(np.linspace(0, along[-1], _CURVE_POINTS)[::8], along, line.points)
    maps = fitted(curves[:, ::8], ours[None])
    best = np.abs(moved(maps, curves[:, ::8]) - ours).mean(axis=1).argsort()[:10]
    curves, picks = curves[best], np.linspace(0, _CURVE_POINTS - 1, POINTS).astype(int)
    steps = np.gradient(curves, axis=1)
    lengths = np.abs(steps).sum(axis=1)
    return fit.distance(
        line, curves[:, picks], unit(steps[:, picks]), lengths, maps[best], _CURVE_RULE
    )


def _thumbnail_distance(signature: ImageSignature, data: bytes) -> float:
    places, spans = signature.ink.outline
    share = np.abs(spans) / np.abs(spans).sum()
    places = places - places @ share
    wide, high = np.sqrt(places.real**2 @ share), np.sqrt(places.imag**2 @ share)
    across = _blurred(places.real / (2.2 * wide), _THUMBNAIL[0])
    down = _blurred(places.imag / (2.4 * max(high, wide / 4)), _THUMBNAIL[1])
    ours = ((across * share) @ down.T).ravel()
    rows = np.frombuffer(data, np.uint8).reshape(-1, _THUMBNAIL_BYTES).astype(np.float32)
    return 1 - float((rows @ ours / np.linalg.norm(rows, axis=1)).max() / np.linalg.norm(ours))


def _blurred(places: Floats, cells: int) -> Floats:
    """(cells, places): how much of each place falls in each cell from -1 to 1."""
    distances = (places - np.linspace(-1, 1, cells, dtype=np.float32)[:, None]) * (cells - 1) / 2
    weights: Floats = np.exp(-0.5 * np.minimum((distances / 0.6) ** 2, 40))
    return weights
