"""A signature's ink as evenly spaced points, in a frame that undoes any shear or stretch.

Points are x + iy throughout this package. Ink has no arrow, so where two directions are compared,
each is squared first, and then called a heading.
"""

from dataclasses import dataclass

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats
from edge_agent.guards.replay.affine import turned
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

POINTS = 256
PROBES = 64
TINY = 1e-12
_LEAP = 2
_TWICE = 0.7  # a line whose halves run this much alike was written twice, and one half is enough
_SIXTH = np.array([1, -6, 15, -20, 15, -6, 1]) / 25.5  # scaled so that noise keeps its size
_LEAST_STEP = 0.04  # of the RMS radius. Shorter steps are mostly jitter, which lengthens the line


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
        return turned(self.level[None], self.points).ravel()

    def stretch(self, normals: Complexes) -> Floats:
        """How much the frame has widened a gap in each of these directions."""
        stretch: Floats = np.abs(self.level[0] * normals - self.level[1] * normals.conj())
        return stretch


def line_of(signature: Signature, joined: bool = False) -> Line:
    """If `joined`, a pen's path through the air counts as ink."""
    if not isinstance(signature, PenSignature):
        places, spans = signature.ink.outline.astype(complex)
        return _line(places, spans, float(np.abs(np.diff(unit(spans))).mean()))
    xy = signature.upright
    points = (xy - xy[0]).view(complex)[:, 0]
    lengths = np.abs(np.diff(points, prepend=0))
    # A step far longer than the two beside it is a lift too, whether or not it is marked as one.
    leaps = lengths > _LEAP * (np.roll(lengths, 1) + np.roll(lengths, -1) + lengths.mean())
    lifts = np.arange(len(points)) == 0 if joined else signature.starts | leaps
    # A hand's own movement hardly reaches the sixth difference.
    jitter = np.sort(np.abs(np.convolve(points, _SIXTH)))[len(points) * 3 // 10]
    line = _line(*_steps(points, lengths, lifts), float(jitter / (points.std() + TINY)))
    first, second = line.directions.reshape(2, -1)
    if np.vdot(first, second).real > _TWICE * len(first):
        inked = (lengths * ~lifts).cumsum()
        once = slice(inked.searchsorted(inked[-1] / 2) + 1)
        steps = _steps(points[once], lengths[once], lifts[once])
        return _line(*steps, float(jitter / (points[once].std() + TINY)))
    return line


def _steps(points: Complexes, lengths: Floats, lifts: Bools) -> tuple[Complexes, Complexes]:
    """Where each step of ink starts, and its length and direction. Lifts and dots have none."""
    inked, middles = lengths * ~lifts + TINY, (points + np.roll(points, 1)) / 2
    radius = np.sqrt(np.abs(middles - middles @ inked / inked.sum()) ** 2 @ inked / inked.sum())
    least, last, kept = _LEAST_STEP * radius, 0j, []
    starts = lifts.tolist()
    for at, point in enumerate(points.tolist()):
        if starts[at] or abs(point - last) > least:
            kept.append(at)
            last = point
    means: Complexes = np.add.reduceat(points, kept) * (1 / np.diff(kept, append=len(points)) + 0j)
    down = ~lifts[kept][1:]
    return means[:-1][down], np.diff(means)[down]


def _line(starts: Complexes, steps: Complexes, roughness: float) -> Line:
    if not steps.any():  # dots alone, which no matcher takes
        starts, steps = np.zeros(1, complex), np.ones(1, complex)
    straight, mirrored = _least_length_map(steps)
    lengths = np.abs(straight * steps + mirrored * steps.conj())
    ends = lengths.cumsum()
    along = (np.arange(POINTS) + 0.5) * (ends[-1] / POINTS)
    at = ends.searchsorted(along)
    page = starts[at] + steps[at] * (1 - (ends[at] - along) / lengths[at])
    centre = page.mean()
    page -= centre
    size = np.abs(straight * page + mirrored * page.conj())
    radius = np.sqrt(size @ size / POINTS)

    def framed(z: Complexes) -> Complexes:
        return np.asarray((straight * z + mirrored * z.conj()) / radius, np.complex64)

    directions, turn = (
        unit(framed(steps)),
        np.exp(-0.5j * np.angle(page @ page)) * page.std() / radius,
    )
    # A straight stroke fits any other, so bends get more of the probes.
    bends = np.abs(np.diff(directions, prepend=directions[0])).clip(0, 0.5)
    worth = (10 * bends + 1).cumsum()
    picks = worth.searchsorted((np.arange(PROBES) + 0.5) * (worth[-1] / PROBES))
    return Line(
        framed(page),
        directions[at],
        framed(starts[picks] - centre),
        directions[picks],
        float(ends[-1] / radius),
        len(steps),
        roughness,
        np.array([straight.conjugate() * turn, -mirrored * turn], np.complex64),
    )


def _least_length_map(steps: Complexes) -> tuple[complex, complex]:
    """(a, b), such that az + b z* has ink in all directions alike. A cut hardly changes it."""
    straight, mirrored = 1 + 0j, 0j
    for _ in range(5):
        mapped = straight * steps + mirrored * steps.conj()
        lengths = np.abs(mapped) + TINY
        lean = 0.75 * complex(mapped @ (mapped / lengths)) / lengths.sum()
        straight, mirrored = (
            straight - lean * mirrored.conjugate(),
            mirrored - lean * straight.conjugate(),
        )
    return straight, mirrored


def unit(z: Complexes) -> Complexes:
    scaled: Complexes = z * (1 / (np.abs(z) + TINY))
    return scaled
