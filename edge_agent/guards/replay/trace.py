"""What is kept of a signature, and the search for a query's original among what was kept."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay import fit, outdated, parts, runs
from edge_agent.guards.replay.line import POINTS, line_of
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

# In RMS radii, each about a quarter of a signature's width. A picture's line is less exact.
PEN_LIMIT = 0.013
PICTURE_LIMIT = 0.015

VERSION = 2
_UNIT = 4096
_DIRECTIONS = np.exp(1j * np.pi * np.arange(256) / 256).astype(np.complex64)
_RECORD = np.dtype(
    [
        ("version", "u1"),
        ("pen", "?"),
        ("length", "<f4"),
        ("points", "<i2", 2 * POINTS),
        ("directions", "u1", POINTS),
        ("looks", "i1", (parts.COUNT, parts.SIZE)),
        ("maps", "<c8", (parts.COUNT, 3)),
        ("shapes", "i1", (runs.KEPT, runs.SIZE)),
        ("anchors", "<i2", (runs.KEPT, runs.ANCHORS)),
    ]
)


class Trace:
    """`data` is what to keep. It has one size, whatever the signature."""

    def __init__(self, signature: Signature):
        self._signature, self._pen = signature, isinstance(signature, PenSignature)
        self._line = line = line_of(signature)
        self._looks, self._maps = parts.describe(line)
        record = np.zeros((), _RECORD)
        record["version"], record["pen"], record["length"] = VERSION, self._pen, line.length
        record["points"] = np.rint(line.points.view(np.float32).clip(-7.9, 7.9) * _UNIT)
        record["directions"] = np.rint(np.angle(line.directions) * (256 / np.pi)) % 256
        record["looks"], record["maps"] = np.rint(127 * self._looks), self._maps
        if self._pen:
            self._runs = runs.Runs(line)
            shapes, record["anchors"] = self._runs.kept()
            record["shapes"] = np.rint(127 * shapes)
        self.data = record.tobytes()

    def repeats(self, earlier: Sequence[bytes]) -> bool:
        """Whether it is a copy of any of these, which may be of either modality and version."""
        return self.distance(earlier) < 1 or outdated.repeats(self._signature, earlier, PEN_LIMIT)

    def distance(self, earlier: Sequence[bytes]) -> float:
        """To the nearest of those that are not outdated, as a multiple of the limit."""
        current = [data for data in earlier if not outdated.is_outdated(data)]
        records = np.frombuffer(b"".join(current), _RECORD)
        ordered = records["pen"] & self._pen
        return min(
            self._by_runs(records[ordered]) if ordered.any() else np.inf,
            np.inf if ordered.all() else self._by_parts(records[~ordered]),
        )

    def _by_runs(self, records: NDArray[np.void]) -> float:
        """The look of the whole finds a copy whose strokes are in another order."""
        shapes, looks = _unit_rows(records["shapes"]), _unit_rows(records["looks"][:, :1])
        some = self._runs.guesses(_points(records), records["anchors"], shapes, 8)
        more = parts.guesses(self._looks[:1], self._maps, looks, records["maps"], 2)
        return self._fit(
            records, np.append(some[0], more[0]), np.vstack([some[1], more[1]]), PEN_LIMIT
        )

    def _by_parts(self, records: NDArray[np.void]) -> float:
        looks = _unit_rows(records["looks"])
        return self._fit(
            records,
            *parts.guesses(self._looks, self._maps, looks, records["maps"], 24),
            PICTURE_LIMIT,
        )

    def _fit(self, records: NDArray[np.void], which: Ints, maps: Complexes, limit: float) -> float:
        chosen = records[which]
        directions = _DIRECTIONS[chosen["directions"]]
        return fit.distance(self._line, _points(chosen), directions, chosen["length"], maps, limit)


def _points(records: NDArray[np.void]) -> Complexes:
    return np.asarray(records["points"] * np.float32(1 / _UNIT)).view(np.complex64)


def _unit_rows(codes: NDArray[np.generic]) -> Floats:
    rows = codes.astype(np.float32)
    rows /= np.sqrt(np.vecdot(rows, rows) + 1e-6)[..., None]
    return rows


def trace_of(signature: Signature) -> Trace:
    return Trace(signature)
