"""A capture's points, with measures of their size that stray ones hardly move."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats, Ints
from edge_agent.signatures.pen import PenSignature

USUAL_STEPS = 4.0
"""A step of more usual steps than this is no measure of the signature."""
SMALL_STROKE = 0.12
"""Nor is a stroke with less than this share of the largest one's extent."""


class Path:
    def __init__(self, signature: PenSignature):
        self.signature = signature
        self.points: Complexes = signature.points
        self.steps: Complexes = (self.points[1:] - self.points[:-1]) * ~signature.starts[1:]
        """From each point to the next, and 0 where the pen lifts."""
        self.lengths: Floats = np.abs(self.steps)
        self.firsts: Ints = signature.starts.nonzero()[0]
        self.lasts: Ints = np.array([*self.firsts.tolist()[1:], len(self.points)]) - 1
        self._counts = self.lasts - self.firsts + 1
        self.sizes = extents(self.points, self.firsts)
        """Of each stroke."""

        # Where the points go to and fro between two fingers, the next but one is the nearer.
        ink = self.lengths.copy()
        np.minimum(ink[:-1], np.abs(self.points[2:] - self.points[:-2]), out=ink[:-1])
        large = self.by_point(self.sizes >= SMALL_STROKE * self.sizes.max())[1:]
        ink *= large
        moving = ink[ink > 0]
        moving.sort()
        self.usual_step = float(moving[3 * len(moving) // 4]) if len(moving) else 0.0
        ink *= ink <= USUAL_STEPS * self.usual_step
        share = ink / (ink.sum() or 1)
        self._share = share
        self.centre = complex(self.points[:-1].dot(share))
        offsets = self.points[:-1] - self.centre
        self.radius = math.sqrt(np.vdot(offsets, offsets * share).real)
        """The ink's RMS distance from its centre. A signature is about 3.5 radii wide."""

    def drift(self) -> complex:
        """Which way the writing moves on: the correlation of its place with its order."""
        order = self._share.cumsum() - 0.5
        return (
            complex((self.points[:-1] - self.centre).dot(order * self._share))
            * 12**0.5
            / (self.radius or 1)
        )

    def by_point(self, by_stroke: Bools) -> Bools:
        return by_stroke.repeat(self._counts)

    def without(self, strays: Bools) -> PenSignature:
        """A stroke that the strays cut in two is whole again."""
        signature, kept = self.signature, np.flatnonzero(~strays)
        starts = np.diff(signature.starts.cumsum()[kept], prepend=0) > 0
        steps = np.diff(self.points[kept])
        onward = np.abs(steps[:-2] + steps[2:] - 2 * steps[1:-1]) < np.abs(steps[1:-1])
        starts[2:-1] &= ~(onward & (np.diff(kept)[1:-1] > 1))
        time, pressure = (c if c is None else c[kept] for c in (signature.time, signature.pressure))
        xy = signature.xy[kept]
        return replace(signature, xy=xy, starts=starts, time=time, pressure=pressure)


@lru_cache(maxsize=1)  # a query is tidied by itself, and straight away beside its references
def path_of(signature: PenSignature) -> Path:
    return Path(signature)


def extents(points: Complexes, firsts: Ints) -> Floats:
    """The diagonal of the box around each run of points."""
    xy = points.view(np.float64).reshape(-1, 2)
    sides = np.maximum.reduceat(xy, firsts) - np.minimum.reduceat(xy, firsts)
    diagonals: Floats = np.hypot(sides[:, 0], sides[:, 1])
    return diagonals
