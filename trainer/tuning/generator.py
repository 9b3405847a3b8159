"""Tune the synthetic writers, until their distances look like those of some volunteers.

Swarms search the writers' variation, and then the forging. Each swarm has invented people of its
own, and their bests are averaged, so that nobody's quirks end up in the result.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from joblib import Parallel, delayed

from broker.support.files import write_atomically
from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Ranges
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature
from trainer.corpus.styles import Style, invent
from trainer.corpus.synthetic import TUNED_FILE, Chances, TunedWriters, forgeries, signed
from trainer.corpus.variation import DEFAULTS, FORGING, OF_PRESSURE, VARIATION
from trainer.corpus.writers import CorpusError, Writer, hashes_of
from trainer.tuning.journal import Journal, ranges_at, resumed, run_swarms
from trainer.tuning.likeness import (
    FORGED,
    Profile,
    Sample,
    course_of,
    mismatch,
    profile_of,
)
from trainer.tuning.search import Effort
from trainer.tuning.swarm import SwarmResult

SWARMS = 3
INVENTED = 16
"""Synthetic writers for each swarm."""
JUDGED = 120
"""And those on whom the result is judged."""

Measure = Callable[[Ranges], Profile]


@dataclass(frozen=True)
class Outcome:
    tuned: TunedWriters
    swarms: dict[str, SwarmResult]
    """For the variation and, if the volunteers have forgeries, for the forging."""
    profiles: dict[str, Profile]
    """Of the volunteers, and of untuned and tuned writers that the swarms never met."""

    @property
    def mismatches(self) -> dict[str, float]:
        real = self.profiles["volunteers"]
        return {name: mismatch(real, self.profiles[name]) for name in ("untuned", "tuned")}


def tune_generator(writers: Sequence[Writer], search: Effort, out: Path, jobs: int = -1) -> Outcome:
    """Write tuned.json to `out`, going on from an unfinished search there."""
    chosen = search.choose(_usable(writers))
    real = profile_of([s for writer in chosen for s in _samples(writer, search.signatures)])
    seen, swarms = sorted(hashes_of(chosen)), {}
    pressed = any(s.has_pressure for writer in chosen for s in _timed(writer.genuine))
    casts = [_Cast([search.seed, number], INVENTED) for number in range(SWARMS)]

    def best(
        stage: str, limits: Ranges, rest: Ranges, measures: list[Measure], file: str
    ) -> Ranges:
        limits = {name: pair for name, pair in limits.items() if pressed or name not in OF_PRESSURE}

        def costs(positions: Floats) -> Floats:
            made = Parallel(jobs)(
                delayed(measure)(rest | ranges_at(limits, place))
                for measure, particles in zip(measures, positions, strict=True)
                for place in particles
            )
            return np.reshape([mismatch(real, profile) for profile in made], (SWARMS, -1))

        journal = resumed(out / file, Journal(search, repr(limits), seen, []))
        swarms[stage] = run_swarms(journal, out / file, costs, limits, SWARMS)
        return rest | ranges_at(limits, swarms[stage].best.mean(axis=0).round(3))

    ranges = best("variation", VARIATION, DEFAULTS, [c.varied for c in casts], "variation.json")
    if FORGED in real:
        # More iterations find another variation, so the forging starts again after them.
        file = f"forging-{search.iterations}.json"
        ranges = best("forging", FORGING, ranges, [c.forging(ranges) for c in casts], file)
    tuned = TunedWriters(ranges, seen)
    write_atomically(out / TUNED_FILE, msgspec.json.encode(tuned))
    others = _Cast([search.seed, SWARMS], JUDGED)
    profiles = {"untuned": others.profile(DEFAULTS), "tuned": others.profile(ranges)}
    return Outcome(tuned, swarms, {"volunteers": real} | profiles)


def _timed(signatures: Sequence[Signature]) -> list[PenSignature]:
    return [s for s in signatures if isinstance(s, PenSignature) and s.has_time]


def _days(writer: Writer) -> tuple[list[PenSignature], list[PenSignature]]:
    return _timed(writer.genuine[: writer.pool]), _timed(writer.genuine[writer.pool :])


def _usable(writers: Sequence[Writer]) -> list[Writer]:
    usable = [w for w in writers if len((days := _days(w))[0]) >= 2 and days[1]]
    if len(usable) < 2:
        raise CorpusError(
            "tuning the synthetic writers needs 2 volunteers with 4 genuine "
            "signatures each, from a pad that records time"
        )
    return usable


def _samples(writer: Writer, most: int) -> list[Sample]:
    """Each of a volunteer's first signatures serves as the reference once."""
    first, later = _days(writer)
    count = min(max(most // 2, 2), len(first))
    references, later_ones, forged = (
        [course_of(some[i * len(some) // count]) for i in range(count) if some]
        for some in (first, later, _timed(writer.forged))
    )
    samples = [*map(Sample.of, references, references[1:] + references[:1], later_ones)]
    return [*map(Sample.against, samples, forged)] or samples


class _Cast:
    """The same people and the same random draws for every particle, so none wins by luck."""

    def __init__(self, seed: list[int], count: int):
        self._seed = seed
        self._plans = [invent(next(self._chances(n, 0)), Style.MIXED) for n in range(count)]

    def _chances(self, number: int, use: int) -> Chances:
        return (np.random.default_rng([*self._seed, number, use, n]) for n in itertools.count(1))

    def _genuine(self, ranges: Ranges) -> list[Sample]:
        made = (
            map(course_of, signed(plan, _widened(ranges), 3, self._chances(number, 1)))
            for number, plan in enumerate(self._plans)
        )
        return [Sample.of(reference, same, other) for other, reference, same in made]

    def _forged(self, genuine: list[Sample], ranges: Ranges) -> Profile:
        samples = [
            sample.against(course_of(forgery))
            for number, (plan, sample) in enumerate(zip(self._plans, genuine, strict=True))
            for forgery in forgeries(plan, _widened(ranges), 2, self._chances(number, 2))
        ]
        return {FORGED: profile_of(samples)[FORGED]}

    def varied(self, ranges: Ranges) -> Profile:
        return profile_of(self._genuine(ranges))

    def forging(self, variation: Ranges) -> Measure:
        return partial(self._forged, self._genuine(variation))

    def profile(self, ranges: Ranges) -> Profile:
        return profile_of(genuine := self._genuine(ranges)) | self._forged(genuine, ranges)


def _widened(ranges: Ranges) -> Ranges:
    """A range with no width would skip its draws, and so shift all that follow."""
    return {name: (low, high + 1e-9) for name, (low, high) in ranges.items()}
