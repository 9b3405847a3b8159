"""What is kept of a signature, and the search for a query's original among what was kept."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_agent.arrays import Floats
from edge_agent.guards.replay import fit, outdated, parts, runs
from edge_agent.guards.replay.line import POINTS, line_of
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

# In RMS radii, each about a quarter of a signature's width. Two scans agree less exactly.
LIMIT = 0.012
SCAN_LIMIT = 0.014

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
        self._runs, (self._looks, self._maps) = runs.Runs(line), parts.describe(line)
        record = np.zeros((), _RECORD)
        record["version"], record["pen"], record["length"] = VERSION, self._pen, line.length
        record["points"] = np.rint(line.points.view(np.float32).clip(-7.9, 7.9) * _UNIT)
        record["directions"] = np.rint(np.angle(line.directions) * (256 / np.pi)) % 256
        record["looks"], record["maps"] = np.rint(127 * self._looks), self._maps
        shapes, record["anchors"] = self._runs.kept()
        record["shapes"] = np.rint(127 * shapes)
        self.data = record.tobytes()

    def repeats(self, earlier: Sequence[bytes]) -> bool:
        """Whether it is a copy of any of these, which may be of either modality and version."""
        return self.distance(earlier) < 1 or outdated.repeats(self._signature, earlier)

    def distance(self, earlier: Sequence[bytes]) -> float:
        """To the nearest of those that are not outdated, as a multiple of the limit."""
        current = [data for data in earlier if not outdated.is_outdated(data)]
        records = np.frombuffer(b"".join(current), _RECORD)
        groups = records[records["pen"]], records[~records["pen"]]
        return min((self._nearest(group) for group in groups if len(group)), default=np.inf)

    def _nearest(self, records: NDArray[np.void]) -> float:
        """Among records of one modality."""
        pens = self._pen and records["pen"][0]
        points = np.asarray(records["points"] * np.float32(1 / _UNIT)).view(np.complex64)
        # Between pens, runs find a cut copy, so the whole look need only find a reordered one.
        some, count = (1, 2) if pens else (parts.COUNT, 24)
        limit, share = LIMIT, fit.SHARE
        if not (self._pen or records["pen"][0]):
            # Smooth sweeps fit most of any like them, so more of a smooth line must fit.
            limit, share = SCAN_LIMIT, float(np.interp(self._line.bend, (0.15, 0.2), (0.87, share)))
        looks = _unit_rows(records["looks"][:, :some])
        guesses = [parts.guesses(self._looks[:some], self._maps, looks, records["maps"], count)]
        if self._pen == records["pen"][0]:
            shapes = _unit_rows(records["shapes"])
            guesses.append(
                self._runs.guesses(points, records["anchors"], shapes, 8 if pens else 16)
            )
        which, maps = map(np.concatenate, zip(*guesses, strict=True))
        directions = _DIRECTIONS[records["directions"][which]]
        return fit.distance(
            self._line, points[which], directions, records["length"][which], maps, limit, share
        )


def _unit_rows(codes: NDArray[np.generic]) -> Floats:
    rows = codes.astype(np.float32)
    rows /= np.sqrt(np.vecdot(rows, rows) + 1e-6)[..., None]
    return rows


def is_trace(data: bytes) -> bool:
    """Whether `repeats` can read what another till has sent."""
    return outdated.is_outdated(data) or (len(data), data[:1]) == (
        _RECORD.itemsize,
        bytes([VERSION]),
    )


def trace_of(signature: Signature) -> Trace:
    return Trace(signature)
