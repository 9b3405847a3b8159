"""What is kept of a signature, and the search for a query's original among what was kept."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_agent.arrays import Complexes, Floats
from edge_agent.guards.replay import fit, outdated, parts, runs
from edge_agent.guards.replay.affine import fitted
from edge_agent.guards.replay.line import POINTS, line_of
from edge_agent.guards.replay.ranking import unit_rows
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature


class _Search(NamedTuple):
    part_guesses: int
    run_guesses: int
    rule: fit.Rule


# By whether the query, and then the earlier line, is a pen's. A pen and a picture share no runs.
_PEN_RULE = fit.Rule(0.7, 0.0137, 0.004, (0.4, 0.1, 0.4, 0.38), 0.75, patience=0)
_SEARCHES = {
    (True, True): _Search(2, 12, _PEN_RULE),
    (True, False): _Search(32, 0, _PEN_RULE._replace(patience=2)),
    (False, True): _Search(32, 0, fit.Rule(0.7, 0.016, 0.2, (0.5, 0.25, 0.33, 0), 0.5, patience=4)),
    (False, False): _Search(24, 16, fit.Rule(0.75, 0.0142, 0.2, (1, 0.33, 0.1, 0), 1, most=0.018)),
}

VERSION = 2
_UNIT = 256  # steps to a radius, of which 12 bits hold 8 either way
_DIRECTIONS = np.exp(1j * np.pi * np.arange(256) / 256).astype(np.complex64)
# Between pens, runs find a cut copy, so the look of the whole need only find a reordered one.
_RECORDS = {
    pen: np.dtype(
        [
            ("version", "u1"),
            ("length", "<f4"),
            ("level", "<c8", 2),
            ("ink", "<u4", POINTS),  # 12 bits of x, 12 of y, and 8 of direction
            ("looks", "i1", (count, parts.SIZE)),
            ("maps", "<f2", (count, 6)),
            ("shapes", "i1", (runs.KEPT, runs.SIZE)),
            ("anchors", "u1", (runs.KEPT, runs.ANCHORS)),
        ]
    )
    for pen, count in ((True, 1), (False, parts.COUNT))
}


class Trace:
    """`data` is what to keep. It has one size for all pens, and one for all pictures."""

    def __init__(self, signature: Signature):
        self._signature, self._pen = signature, isinstance(signature, PenSignature)
        self._line = line = line_of(signature)
        self._runs = runs.Runs(line)
        self._parts = parts.whole(line) if self._pen else self._described()
        record, (looks, maps) = np.zeros((), _RECORDS[self._pen]), self._parts
        record["version"], record["length"], record["level"] = VERSION, line.length, line.level
        places = np.rint((line.points.view(np.float32).clip(-7.9, 7.9) + 8) * _UNIT).astype(int)
        angles = np.rint(np.angle(line.directions) * (256 / np.pi)).astype(int) % 256
        record["ink"] = places[::2] << 20 | places[1::2] << 8 | angles
        record["looks"], record["maps"] = np.rint(127 * looks), maps.view(np.float32)
        shapes, record["anchors"] = self._runs.kept()
        record["shapes"] = np.rint(127 * shapes)
        self.data = record.tobytes()

    def repeats(self, earlier: Sequence[bytes]) -> bool:
        """Whether it is a copy of any of these, which may be of either modality and version."""
        return self.distance(earlier) < 1 or outdated.repeats(self._signature, earlier)

    def distance(self, earlier: Sequence[bytes]) -> float:
        """To the nearest of those that are not outdated, as a multiple of the limit."""
        found = np.inf
        for pen, record in _RECORDS.items():
            if held := b"".join(data for data in earlier if len(data) == record.itemsize):
                found = min(found, self._nearest(np.frombuffer(held, record), pen))
        return found

    def _described(self) -> tuple[Floats, Complexes]:
        return parts.describe(self._line.points, self._line.directions, self._line.level)

    def _nearest(self, records: NDArray[np.void], pen: bool) -> float:
        """Among records of one modality."""
        part_guesses, run_guesses, rule = _SEARCHES[self._pen, pen]
        line, inks, ours = self._line, records["ink"], self._parts
        looks, maps = unit_rows(records["looks"]), records["maps"].astype("f").view(np.complex64)
        # A pen's other parts are described only when it meets a picture.
        if self._pen and not pen:
            ours = self._described()
        if pen and not self._pen:
            each = map(parts.describe, *_unpacked(inks), records["level"])
            looks, maps = map(np.array, zip(*each, strict=True))
        which, maps = parts.guesses(*ours, looks, maps, part_guesses)
        if run_guesses:
            more, run, targets = self._runs.guesses(unit_rows(records["shapes"]), run_guesses)
            anchors, _ = _unpacked(inks[more[:, None], records["anchors"][more, run]])
            which, maps = np.append(which, more), np.vstack([maps, fitted(anchors, targets)])
        return fit.distance(line, *_unpacked(inks[which]), records["length"][which], maps, rule)


def _unpacked(inks: NDArray[np.uint32]) -> tuple[Complexes, Complexes]:
    """The points, and their directions."""
    points = np.empty(inks.shape, np.complex64)
    points.real, points.imag = inks >> 20, inks >> 8 & 4095
    return points * (1 / _UNIT) - (8 + 8j), _DIRECTIONS[inks & 255]


def is_trace(data: bytes) -> bool:
    """Whether `repeats` can read what another till has sent."""
    sizes = [record.itemsize for record in _RECORDS.values()]
    return outdated.is_outdated(data) or (len(data) in sizes and data[0] == VERSION)


def trace_of(signature: Signature) -> Trace:
    return Trace(signature)
