"""Find the ink that two pictures have in common, to a fraction of a pixel, as no hand repeats it.

Points are x + iy. Bends in the ink's edges that look alike suggest how one picture lies on the
other: shifted, and a little turned and scaled. Long stretches of edge must then coincide.
"""

from functools import cached_property

import cv2
import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats, Ints, Pixels

MAX_CHANGE = 0.15  # of turn and scale together: 8 degrees, or 15%
MAX_GAP = 0.45  # pixels between two edges that coincide
LEAST_RUN = 60  # pixels of edge that coincide without a break
LEAST_SHARE = 0.05  # of all the edges: a smaller one is not looked for

_AROUND = np.array([-24, -16, -10, -5, 5, 10, 16, 24])  # steps along an edge that describe a bend
_STRETCH = np.array([-30, -10, 10, 30])
_STRETCHES = 40
_BENDS = 128
_PAIRED = 48
_GUESSES = 150
_JUDGED = 2
_REACH = 2  # pixels within which an edge point finds its partner
_RIM = 4 * _REACH


class Edges:
    """Of a mask that is 1 for ink. Each edge is a closed loop of points."""

    def __init__(self, mask: Pixels):
        self.mask = mask
        loops, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        loops = [loop for loop in loops if len(loop) >= 16] or [np.zeros((1, 1, 2), np.int32)]
        lengths = np.array([len(loop) for loop in loops])
        self._first = np.repeat(lengths.cumsum() - lengths, lengths)
        self._length = np.repeat(lengths, lengths)
        points: Complexes = np.concatenate(loops).astype(np.float32).view(np.complex64).ravel()
        ahead, behind = (self._along(np.arange(len(points)), step) for step in (1, -1))
        for _ in range(3):  # smooths away the pixels' steps
            points = np.asarray((points + points[ahead] + points[behind]) / 3, np.complex64)
        ahead, behind = ahead[ahead], behind[behind]
        after, before = points[ahead[ahead]], points[behind[behind]]
        self.points: Complexes = points
        self._outwards: Complexes = (after - before) * (1j / (np.abs(after - before) + 1e-6))
        self._sharpness = np.abs(after + before - 2 * points)

    def share_in(self, other: "Edges") -> float:
        """How much of these edges the other has too."""
        turns, shifts = self._guesses(other)
        middles = np.arange(_STRETCHES) * len(self.points) // _STRETCHES
        probes = self._along(middles[:, None], _STRETCH)
        _, near = other._partners(
            turns[:, None, None] * self.points[probes] + shifts[:, None, None],
            self._outwards[probes],
        )
        landed, share = np.asarray(near.all(axis=2)), 0.0
        for _ in range(_JUDGED):
            if (counts := landed.sum(axis=1)).max(initial=0) < 0.6 * LEAST_SHARE * _STRETCHES:
                break
            best = counts.argmax()
            gaps = self._refined(other, turns[best], shifts[best])
            share = max(share, float(self._in_runs(gaps < MAX_GAP).mean()))
            landed = landed & ~landed[best]
        return share

    def _along(self, at: Ints, steps: Ints | int) -> Ints:
        return np.asarray(self._first[at] + (at - self._first[at] + steps) % self._length[at])

    @cached_property
    def _bends(self) -> tuple[Complexes, Floats]:
        """The sharpest, and the edge's course around each."""
        peaks = cv2.dilate(self._sharpness[None], np.ones((1, 13))).ravel()
        at = np.flatnonzero((self._sharpness == peaks) & (peaks > 1.5))
        at = at[np.argsort(-peaks[at])[: 8 * _BENDS]]
        shapes = self.points[self._along(at[:, None], _AROUND)] - self.points[at, None]
        return self.points[at], (shapes / np.abs(_AROUND) ** 0.5).view(float)

    def _guesses(self, other: "Edges") -> tuple[Complexes, Complexes]:
        """Turns and shifts. Each lays two bends on those of the other that look most like them."""
        (ours, shapes), (theirs, models) = (part[:_BENDS] for part in self._bends), other._bends
        if not len(theirs):
            return np.empty(0, complex), np.empty(0, complex)
        sizes = np.square(shapes).sum(axis=1, keepdims=True)
        unlike = sizes + np.square(models).sum(axis=1) - 2 * shapes @ models.T
        best = unlike.min(axis=1).argsort()[:_PAIRED]
        ours, theirs = ours[best], theirs[unlike[best].argmin(axis=1)]
        spans = np.tril(ours[:, None] - ours)
        first, second = np.nonzero(np.abs(spans) > 30)
        turns = (theirs[first] - theirs[second]) / spans[first, second]
        kept = np.flatnonzero(np.abs(turns - 1) < MAX_CHANGE)[:_GUESSES]
        return turns[kept], theirs[first[kept]] - turns[kept] * ours[first[kept]]

    @cached_property
    def _nearest(self) -> Ints:
        """For each pixel, a point. They are looked up off the ink, where a line's edges part."""
        width = self.mask.shape[1] + 2 * _RIM
        nearest = np.full((len(self.mask) + 2 * _RIM) * width, -1, np.int32)
        steps = np.arange(-_REACH, _REACH + 1)
        offsets = sorted((steps[:, None] + 1j * steps).ravel().tolist(), key=abs, reverse=True)
        cells, numbers = self._cells(self.points, self._outwards), np.arange(len(self.points))
        for offset in offsets[4:]:
            nearest[cells + int(offset.imag * width + offset.real)] = numbers
        return nearest

    def _cells(self, points: Complexes, outwards: Complexes) -> Ints:
        height, width = np.add(self.mask.shape, 2 * _RIM).tolist()
        places = points + (_REACH * outwards + (_RIM + 0.5) * (1 + 1j))
        x, y = places.real.clip(0, width - 1), places.imag.clip(0, height - 1)
        return np.asarray(y.astype(int) * width + x.astype(int))

    def _partners(self, points: Complexes, outwards: Complexes) -> tuple[Ints, Bools]:
        """For each, a point of these edges, and whether that is near and faces the same way."""
        at = self._nearest[self._cells(points, outwards)]
        return at, (at >= 0) & ((self._outwards[at] * outwards.conj()).real > 0.8)

    def _refined(self, other: "Edges", turn: complex, shift: complex) -> Floats:
        """Each point's gap, at the best fit near this guess. One scan's lines may be thicker."""
        thicker = 0.0
        for scale in (2, 1, 0.7, 0.5, 0.4):
            some = slice(None, None, len(self.points) // 500 + 1)
            normals, gaps = self._gaps(other, turn, shift, some)
            gaps, arms = gaps - thicker, self.points[some] * normals.conj()
            slopes = np.array(
                [arms.real, -arms.imag, normals.real, normals.imag, arms.real * 0 - 1]
            )
            weighted = slopes / (1 + np.square(gaps / scale, dtype=float)) ** 2
            step = np.linalg.solve(weighted @ slopes.T + np.eye(5), -weighted @ gaps).tolist()
            turn, shift = turn + complex(*step[:2]), shift + complex(*step[2:4])
            thicker += step[4]
        return np.asarray(np.abs(self._gaps(other, turn, shift, slice(None))[1] - thicker))

    def _gaps(
        self, other: "Edges", turn: complex, shift: complex, some: slice
    ) -> tuple[Complexes, Floats]:
        """The other's normals, and how far outside its edges these points lie."""
        moved = turn * self.points[some] + shift
        at, near = other._partners(moved, self._outwards[some])
        normals = other._outwards[at]
        return normals, np.where(near, ((moved - other.points[at]) * normals.conj()).real, 99)

    def _in_runs(self, same: Bools) -> Bools:
        """Those that lie in a long run, or in a whole small loop such as a letter's."""
        same = cv2.blur(same.astype(np.float32)[None], (15, 1)).ravel() > 0.5
        runs = (np.diff(same, prepend=False) | (np.diff(self._first, prepend=0) > 0)).cumsum()
        long: Bools = same & (np.bincount(runs)[runs] >= np.minimum(LEAST_RUN, self._length))
        return long
