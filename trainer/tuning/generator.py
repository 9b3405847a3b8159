"""Tune the synthetic writers, until their distances look like those of some volunteers.

The writers' variation is searched first, and then the forging. Each aspect of a signature, such as
its timing, has a swarm of its own, since one swarm makes little headway in so many parameters.
One set of writers tries a particle of each swarm at once.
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
from trainer.corpus.variation import DEFAULTS, FORGING, VARIATION, flattened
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

INVENTED = 32
"""Synthetic writers for each particle."""
JUDGED = 80
"""And those on whom the result is judged."""

FADING = 0.2
"""One aspect changes the distances in the others a little, so the swarms' old costs go stale."""

Measure = Callable[[Ranges], Profile]


@dataclass(frozen=True)
class Outcome:
    tuned: TunedWriters
    swarms: dict[str, SwarmResult]
    """By what they searched. Volunteers with no forgeries leave the forging unsearched."""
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
    seen, swarms = sorted(hashes_of(chosen)), dict[str, SwarmResult]()
    pressed = any(s.has_pressure for writer in chosen for s in _timed(writer.genuine))
    cast = _Cast([search.seed, 0], INVENTED)

    def best(stage: str, aspects: dict[str, Ranges], rest: Ranges, measure: Measure) -> Ranges:
        aspects = {name: own for name, own in aspects.items() if pressed or name != "pressure"}
        limits = flattened(aspects)

        def joined(places: Floats) -> Ranges:
            """From a particle of each swarm, of which only its own parameters count."""
            each = zip(aspects.values(), map(partial(ranges_at, limits), places), strict=True)
            return rest | {name: ranges[name] for own, ranges in each for name in own}

        def costs(positions: Floats) -> list[list[float]]:
            made = Parallel(jobs)(map(delayed(measure), map(joined, positions.swapaxes(0, 1))))
            return [[mismatch(real, profile, aspect) for profile in made] for aspect in aspects]

        # More iterations find another variation, so the forging starts again after them.
        path = out / (f"{stage}-{search.iterations}.json" if swarms else f"{stage}.json")
        journal = resumed(path, Journal(search, repr(limits), seen, []))
        swarms[stage] = run_swarms(journal, path, costs, limits, len(aspects), FADING)
        return joined(swarms[stage].best.round(3))

    ranges = best("variation", VARIATION, DEFAULTS, cast.varied)
    if FORGED in real:
        ranges = best("forging", FORGING, ranges, cast.forging(ranges))
    tuned = TunedWriters(ranges, seen)
    write_atomically(out / TUNED_FILE, msgspec.json.encode(tuned))
    others = _Cast([search.seed, 1], JUDGED)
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
        """Two for each writer, with a reference from either day."""
        samples = []
        for number, plan in enumerate(self._plans):
            made = signed(plan, _widened(ranges), 4, self._chances(number, 1))
            first, second, third, last = map(course_of, made)
            samples += [Sample.of(first, second, third), Sample.of(last, third, second)]
        return samples

    def _forged(self, genuine: list[Sample], ranges: Ranges) -> Profile:
        copies = (
            course_of(forgery)
            for number, plan in enumerate(self._plans)
            for forgery in forgeries(plan, _widened(ranges), 2, self._chances(number, 2))
        )
        return {FORGED: profile_of([*map(Sample.against, genuine, copies)])[FORGED]}

    def varied(self, ranges: Ranges) -> Profile:
        return profile_of(self._genuine(ranges))

    def forging(self, variation: Ranges) -> Measure:
        return partial(self._forged, self._genuine(variation))

    def profile(self, ranges: Ranges) -> Profile:
        return profile_of(genuine := self._genuine(ranges)) | self._forged(genuine, ranges)


def _widened(ranges: Ranges) -> Ranges:
    """A range with no width would skip its draws, and so shift all that follow."""
    return {name: (low, high + 1e-9) for name, (low, high) in ranges.items()}
