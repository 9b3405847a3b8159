"""What is kept of a signature, and the search for a query's original among what was kept."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_agent.arrays import Floats
from edge_agent.guards.replay import fit, outdated, parts, runs
from edge_agent.guards.replay.line import POINTS, line_of
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature


class _Search(NamedTuple):
    parts: int
    """How many of each line's parts are compared."""
    part_guesses: int
    run_guesses: int
    rule: fit.Rule


# By whether the query, and then the earlier line, is a pen's. Between pens, runs find a cut copy,
# so the look of the whole need only find a reordered one. A pen and a picture share no runs.
_PEN_RULE = fit.Rule(0.7, (0.005, 0.009), (0.01, 0.015), patience=0)
_SEARCHES = {
    (True, True): _Search(1, 2, 12, _PEN_RULE),
    (True, False): _Search(parts.COUNT, 24, 0, _PEN_RULE._replace(patience=2)),
    (False, True): _Search(parts.COUNT, 24, 0, fit.Rule(0.7, (0.12, 0.3), (0.01, 0.014))),
    (False, False): _Search(parts.COUNT, 24, 16, fit.Rule(0.85, (0.12, 0.3), (0.01, 0.023))),
}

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
        some, part_guesses, run_guesses, rule = _SEARCHES[self._pen, bool(records["pen"][0])]
        points = np.asarray(records["points"] * np.float32(1 / _UNIT)).view(np.complex64)
        ours, theirs = self._looks[:some], _unit_rows(records["looks"][:, :some])
        guesses = [parts.guesses(ours, self._maps, theirs, records["maps"], part_guesses)]
        if run_guesses:
            shapes = _unit_rows(records["shapes"])
            guesses.append(self._runs.guesses(points, records["anchors"], shapes, run_guesses))
        which, maps = map(np.concatenate, zip(*guesses, strict=True))
        directions, lengths = _DIRECTIONS[records["directions"][which]], records["length"][which]
        return fit.distance(self._line, points[which], directions, lengths, maps, rule)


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
