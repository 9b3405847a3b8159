"""A signature's ink as evenly spaced points, in a frame that undoes any shear or stretch.

Points are x + iy throughout this package. Ink has no arrow, so where two directions are compared,
each is squared first, and then called a heading.
"""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

POINTS = 256
PROBES = 64
TINY = 1e-12
_LEAP = 2
_BESIDE = np.array([1.0, 0, 1])
_TWICE = 0.7  # a line whose halves run this much alike was written twice, and one half is enough
_SIXTH = np.array([1, -6, 15, -20, 15, -6, 1]) / 25.5  # scaled so that noise keeps its size
_LEAST_STEP = 0.04  # of the RMS radius. Shorter steps are mostly jitter, which lengthens the line
_POINT_SHARES, _PROBE_SHARES = (np.arange(0.5, count) / count for count in (POINTS, PROBES))


@dataclass(frozen=True)
class Line:
    """Centred, with an RMS radius of 1. A pen's points are in the order of writing."""

    points: Complexes
    directions: Complexes
    probes: Complexes
    """Points that the device itself reported: after resampling, they alone lie on the original."""
    probe_directions: Complexes
    length: float
    steps: int
    roughness: float
    """A pen's jitter, in radii, or the mean turn between the pieces of a picture's outline."""
    level: Complexes
    """(a, b): az + b z* lays the line on the page again, with the writing turned level."""

    @property
    def on_page(self) -> Complexes:
        straight, mirrored = self.level.tolist()
        return _mapped(straight, mirrored, self.points)

    def stretch(self, normals: Complexes) -> Floats:
        """How much the frame has widened a gap in each of these directions."""
        straight, mirrored = self.level.tolist()
        return np.abs(_mapped(straight, -mirrored, normals))


def line_of(signature: Signature, joined: bool = False) -> Line:
    """If `joined`, a pen's path through the air counts as ink."""
    if not isinstance(signature, PenSignature):
        places, spans = signature.ink.outline.astype(complex)
        return _line(places, spans, float(np.abs(np.diff(unit(spans))).mean()))
    points = signature.points
    points, lengths = points - points[0], np.zeros(len(points))
    lengths[1:] = np.abs(points[1:] - points[:-1])
    # A step far longer than the two beside it is a lift too, whether or not it is marked as one.
    beside = np.correlate(lengths, _BESIDE, "full")[1:-1]
    leaps = lengths > _LEAP * (beside + lengths.sum() / len(lengths))
    lifts = np.arange(len(points)) == 0 if joined else signature.starts | leaps
    # A hand's own movement hardly reaches the sixth difference.
    jitter = float(np.sort(np.abs(np.correlate(points, _SIXTH, "full")))[len(points) * 3 // 10])
    line = _line(*_steps(points, lengths, lifts), jitter / _radius(points))
    first, second = line.directions.reshape(2, -1)
    if np.vdot(first, second).real > _TWICE * len(first):
        inked = (lengths * ~lifts).cumsum()
        once = slice(inked.searchsorted(inked[-1] / 2) + 1)
        steps = _steps(points[once], lengths[once], lifts[once])
        return _line(*steps, jitter / _radius(points[once]))
    return line


def _steps(points: Complexes, lengths: Floats, lifts: Bools) -> tuple[Complexes, Complexes]:
    """Where each step of ink starts, and its length and direction. Lifts and dots have none."""
    inked, middles = lengths * ~lifts + TINY, points.copy()
    middles[1:] = (points[1:] + points[:-1]) * 0.5
    middles -= middles.dot(shares := inked / inked.sum())
    least, last, kept = _LEAST_STEP * math.sqrt(np.vdot(middles, middles * shares).real), 0j, []
    starts = lifts.tolist()
    for at, point in enumerate(points.tolist()):
        if starts[at] or abs(point - last) > least:
            kept.append(at)
            last = point
    edges = np.array([*kept, len(points)])
    means: Complexes = np.add.reduceat(points, edges[:-1]) / (edges[1:] - edges[:-1])
    down = ~lifts[edges[1:-1]]
    return means[:-1][down], (means[1:] - means[:-1])[down]


def _line(starts: Complexes, steps: Complexes, roughness: float) -> Line:
    if not np.count_nonzero(steps):  # dots alone, which no matcher takes
        starts, steps = np.zeros(1, complex), np.ones(1, complex)
    straight, mirrored = _least_length_map(steps)
    lengths = np.abs(framed := _mapped(straight, mirrored, steps))
    ends = lengths.cumsum()
    at = ends.searchsorted(along := _POINT_SHARES * ends[-1])
    page = starts[at] + steps[at] * (1 - (ends[at] - along) / lengths[at])
    page -= (centre := page.sum() / POINTS)
    radius = _radius(points := _mapped(straight, mirrored, page))
    directions = unit((framed * (1 / radius)).astype(np.complex64))
    turn = cmath.rect(_radius(page) / radius, -cmath.phase(page.dot(page)) / 2)
    # A straight stroke fits any other, so bends get more of the probes.
    worth = np.ones(len(steps))
    worth[1:] += 10 * np.minimum(np.abs(directions[1:] - directions[:-1]), 0.5)
    picks = (worth := worth.cumsum()).searchsorted(_PROBE_SHARES * worth[-1])
    probes = _mapped(straight / radius, mirrored / radius, starts[picks] - centre)
    return Line(
        (points * (1 / radius)).astype(np.complex64),
        directions[at],
        probes.astype(np.complex64),
        directions[picks],
        float(ends[-1]) / radius,
        len(steps),
        roughness,
        np.array([straight.conjugate() * turn, -mirrored * turn], np.complex64),
    )


def _least_length_map(steps: Complexes) -> tuple[complex, complex]:
    """(a, b), such that az + b z* has ink in all directions alike. A cut hardly changes it."""
    straight, mirrored = 1 + 0j, 0j
    for _ in range(5):
        lengths = np.abs(steps) + TINY
        lean = 0.75 * complex(steps.dot(steps / lengths)) / float(lengths.sum())
        steps = steps - lean * steps.conj()
        straight, mirrored = (
            straight - lean * mirrored.conjugate(),
            mirrored - lean * straight.conjugate(),
        )
    return straight, mirrored


def _mapped(straight: complex, mirrored: complex, z: Complexes) -> Complexes:
    return straight * z + mirrored * z.conj()


def _radius(points: Complexes) -> float:
    """Their RMS distance from their mean, or 1 if they coincide."""
    square = np.vdot(points, points).real / len(points) - abs(points.sum() / len(points)) ** 2
    return math.sqrt(max(square, 0)) or 1


def unit(z: Complexes) -> Complexes:
    scaled: Complexes = z * (1 / (np.abs(z) + TINY))
    return scaled
