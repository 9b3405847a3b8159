"""What is kept of a signature, and the search for a query's original among what was kept."""

from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay import fit, ink, outdated, parts, runs
from edge_agent.guards.replay.affine import fitted
from edge_agent.guards.replay.line import line_of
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
_NO_MAPS: Complexes = np.empty((0, 3), np.complex64)
# Between pens, runs find a cut copy, so the look of the whole need only find a reordered one.
_HEADS = {
    pen: np.dtype(
        [
            ("mark", "u1", 2),
            ("length", "<f4"),
            ("level", "<f2", 4),
            ("looks", "i1", (1 if pen else parts.COUNT, parts.SIZE)),
            ("maps", "<f2", (0 if pen else parts.COUNT, 6)),
            ("planes", "i1", (runs.KEPT, 2, runs.WAVES)),
            ("ends", "u1", (runs.KEPT, 2)),
        ]
    )
    for pen in (True, False)
}
_MARKS = {pen: bytes([VERSION, pen]) for pen in _HEADS}


class Trace:
    """`data` is what to keep: a head, from which to guess, and then the packed ink."""

    def __init__(self, signature: Signature):
        self.signature, self._pen = signature, isinstance(signature, PenSignature)
        self._line = line = line_of(signature)
        self._runs = runs.Runs(line)
        self._looks, self._maps = (parts.whole(line), _NO_MAPS) if self._pen else self._described()
        planes, ends = self._runs.kept()
        fields = (
            (VERSION, self._pen),
            line.length,
            line.level.view(np.float32),
            np.rint(127 * self._looks),
            self._maps.view(np.float32),
            np.rint(127 * planes),
            ends,
        )
        self.data = np.array(fields, _HEADS[self._pen]).tobytes() + ink.pack(line)
        if outdated.is_outdated(self.data):  # those are known by their lengths
            self.data += b"\0"

    def repeats(self, earlier: Sequence[bytes]) -> bool:
        """Whether it is a copy of any of these, which may be of either modality and version."""
        return self.distance(earlier) < 1 or outdated.repeats(self.signature, earlier)

    def distance(self, earlier: Sequence[bytes]) -> float:
        """To the nearest of those that are not outdated, as a multiple of the limit."""
        found, current = np.inf, list(filterfalse(outdated.is_outdated, earlier))
        for pen, mark in _MARKS.items():
            if held := [data for data in current if data.startswith(mark)]:
                found = min(found, self._nearest(_Earlier(held, pen)))
        return found

    def _described(self) -> tuple[Floats, Complexes]:
        return parts.describe(self._line.points, self._line.directions, self._line.level)

    def _nearest(self, earlier: "_Earlier") -> float:
        part_guesses, run_guesses, rule = _SEARCHES[self._pen, earlier.pen]
        if self._pen and earlier.pen:
            which, maps = parts.whole_guesses(self._looks, earlier.looks(), part_guesses)
        else:  # a pen's other parts are described only when it meets a picture
            ours = self._described() if self._pen else (self._looks, self._maps)
            which, maps = parts.guesses(ours[0], ours[1], *earlier.described(), part_guesses)
        if not run_guesses:
            points, directions = earlier.inks(which)
        else:
            more, run, targets = self._runs.guesses(earlier.planes, run_guesses)
            points, directions = earlier.inks(which := np.concatenate([which, more]))
            by_run = slice(len(maps), None)
            sources = runs.anchors_on(points[by_run], directions[by_run], earlier.ends[more, run])
            maps = np.concatenate([maps, fitted(sources, targets)])
        return fit.distance(self._line, points, directions, earlier.lengths[which], maps, rule)


class _Earlier:
    """Traces of one modality, of which only what is asked for is unpacked."""

    def __init__(self, held: Sequence[bytes], pen: bool):
        self._held, self.pen, size = held, pen, _HEADS[pen].itemsize
        self._heads = np.frombuffer(b"".join([data[:size] for data in held]), _HEADS[pen])
        self.lengths, self.planes, self.ends = (
            self._heads[n] for n in ("length", "planes", "ends")
        )

    def looks(self) -> Floats:
        return unit_rows(self._heads["looks"])

    def described(self) -> tuple[Floats, Complexes]:
        """As `parts.describe` gives it, for each line."""
        if not self.pen:
            return self.looks(), self._heads["maps"].astype(np.float32).view(np.complex64)
        points, directions = self.inks(np.arange(len(self._held)))
        levels = self._heads["level"].astype(np.float32).view(np.complex64)
        looks, maps = zip(*map(parts.describe, points, directions, levels), strict=True)
        return np.array(looks), np.array(maps)

    def inks(self, which: Ints) -> tuple[Complexes, Complexes]:
        distinct = list(set(wanted := which.tolist()))
        packed = [self._held[at][self._heads.itemsize :] for at in distinct]
        points, directions = ink.unpack(packed, self.lengths[distinct])
        rows = np.array(list(map(distinct.index, wanted)))
        return points[rows], directions[rows]


def is_trace(data: bytes) -> bool:
    """Whether `repeats` can read what another till has sent."""
    return outdated.is_outdated(data) or any(
        data.startswith(mark) and ink.is_ink(data[_HEADS[pen].itemsize :])
        for pen, mark in _MARKS.items()
    )


def trace_of(signature: Signature) -> Trace:
    return Trace(signature)
