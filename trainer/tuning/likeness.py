"""How two pen signatures differ, in several respects, and how alike two sets of such pairs are.

No model takes part, so a search owes nothing to the writers that a model has seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from dtaidistance import dtw_cc

from edge_agent.arrays import Floats
from edge_agent.signatures.pen import PenSignature

RESPECTS = {
    **dict.fromkeys(("x", "y", "heading", "turning"), "shape"),
    "lifts": "lifts",
    **dict.fromkeys(("pressure", "pressure change"), "pressure"),
    **dict.fromkeys(("speed", "rhythm", "duration", "speed peaks", "roughness"), "timing"),
}
"""Each with the aspect of a signature that it belongs to."""
POINTS = 120
_WEIGHTS = [[1.6], [0.4]]  # of the means and the deviations
_FRAME_MS, _LONGEST_PAUSE_MS = 10, 150
_REACH = 5
_KERNEL = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / 1.5) ** 2)
_KERNEL /= _KERNEL.sum()

SAME_DAY, OTHER_DAY, FORGED = "same day", "added by another day", "added by a forger"
Profile = dict[str, Floats]
"""For each of those, the distances' means and standard deviations: (2, `RESPECTS`)."""


@dataclass(frozen=True)
class Course:
    """A signature at `POINTS` moments."""

    channels: Floats
    """(POINTS, 8), in the order of `RESPECTS`. The heading is complex."""
    guide: Floats
    """What the alignment goes by."""
    totals: Floats
    """The last three of `RESPECTS`, as logarithms."""


def course_of(signature: PenSignature) -> Course:
    assert signature.time is not None
    clock = np.append(0, np.diff(signature.time).clip(1e-3, _LONGEST_PAUSE_MS).cumsum())
    grid = np.linspace(0, clock[-1], max(int(clock[-1] / _FRAME_MS), 12))
    force = np.full(len(clock), np.nan)
    if signature.pressure is not None and signature.has_pressure:
        force = signature.pressure
    rows = [np.interp(grid, clock, row) for row in (*signature.upright.T, force)]
    in_air = signature.starts[clock.searchsorted(grid)]
    x, y, pressure, air = map(_smoothed, np.array([*rows, in_air]))
    place = x + 1j * y
    place = (place - place.mean()) / place.std()
    velocity = place[2:] - place[:-2]
    velocity /= np.abs(velocity).mean()
    speed = np.abs(velocity)
    heading, change = velocity / (speed + 0.1), speed[1:] - speed[:-1]
    peaks = np.count_nonzero((change[:-1] > 0) & (change[1:] < 0)) + 1
    roughness = (np.abs(change[1:] - change[:-1]).mean() + 1e-9) / (np.abs(change).mean() + 1e-9)

    at = np.linspace(1, len(speed) - 2, POINTS).round().astype(int)
    pressure = (pressure - pressure.mean()) / (pressure.std() + 1e-9)
    turning = (heading[at + 1] * heading[at - 1].conj()).imag
    columns = [place.real[at], place.imag[at], heading[at], turning, air[at]]
    columns += [pressure[at], pressure[at + 2] - pressure[at], speed[at]]
    guide = np.column_stack([place[at], heading[at], speed[at] + 1j * air[at]]).view(float)
    return Course(np.column_stack(columns), guide, np.log([clock[-1], peaks, roughness]))


def _smoothed(row: Floats) -> Floats:
    padded = row.take(np.arange(-_REACH, len(row) + _REACH), mode="clip")
    return np.convolve(padded, _KERNEL, "valid")


def distances(reference: Course, query: Course) -> Floats:
    """One for each of `RESPECTS`. Those of pressure are NaN if either signature has none."""
    path = dtw_cc.warping_path_ndim(reference.guide, query.guide, 6, window=POINTS // 4)
    first, second = np.array(path).T
    apart = np.abs(reference.channels[first] - query.channels[second]).mean(axis=0)
    rhythm = (first - second).std() / POINTS
    return np.append(np.log(np.append(apart, rhythm) + 0.005), query.totals - reference.totals)


@dataclass(frozen=True)
class Sample:
    """The distances from one reference to three other signatures."""

    reference: Course
    same_day: Floats
    other_day: Floats
    forged: Floats | None = None

    @staticmethod
    def of(reference: Course, same_day: Course, other_day: Course) -> "Sample":
        return Sample(reference, distances(reference, same_day), distances(reference, other_day))

    def against(self, forgery: Course) -> "Sample":
        return replace(self, forged=distances(self.reference, forgery))


def profile_of(samples: Sequence[Sample]) -> Profile:
    """Another day counts by what it adds, and so does a forger: that is what a verifier learns."""
    tables: dict[str, list[Floats]] = {
        SAME_DAY: [s.same_day for s in samples],
        OTHER_DAY: [s.other_day - s.same_day for s in samples],
        FORGED: [s.forged - s.other_day for s in samples if s.forged is not None],
    }
    known = {name: np.ma.masked_invalid(rows) for name, rows in tables.items() if rows}
    return {n: np.ma.stack([t.mean(0), t.std(0)]).filled(np.nan) for n, t in known.items()}


def mismatch(real: Profile, made: Profile, aspect: str | None = None) -> float:
    """The RMS difference between the means and between the deviations, in real deviations."""
    counted = [aspect in (None, own) for own in RESPECTS.values()]
    apart = [(made[name] - real[name]) / (real[name][1] + 0.02) for name in made if name in real]
    return float(np.sqrt(np.nanmean(np.square(apart)[..., counted] * _WEIGHTS)))
