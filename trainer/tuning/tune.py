"""Tune an augmenter on a corpus: writers in parallel, seeded, and resumable.

This alone uses joblib, through which a caller can send the work to a cluster.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from msgspec import Struct
from tqdm import tqdm

from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Augmentation, AugmenterName, Ranges, augmenter_of
from edge_agent.matchers.loading import load_matcher
from edge_agent.matchers.matcher import Matcher
from edge_agent.release.file import Release
from edge_agent.release.spec import new_spec
from trainer.corpus.writers import CorpusError, Writer, hashes_of, in_modality
from trainer.evaluation.trials import richest_kind
from trainer.training.tuned import Tuned
from trainer.tuning import objectives
from trainer.tuning.objectives import Subject
from trainer.tuning.search import Objective, Search
from trainer.tuning.swarm import SwarmResult, minimise

_JOURNAL = "journal.json"


@dataclass(frozen=True)
class Outcome:
    tuned: Tuned
    swarm: SwarmResult
    subjects: list[Subject]


class _Journal(Struct):
    """The costs so far. The swarm's moves follow from them and the seed."""

    search: Search
    model: str
    seen: list[str]
    costs: list[list[list[float]]]


def tune(
    release: Release, writers: Sequence[Writer], search: Search, out: Path, jobs: int = -1
) -> Outcome:
    """Write tuned.json to `out`, going on from an unfinished search there.

    The silhouette has a swarm for each writer, and averages their bests. The EER has one swarm.
    """
    limits = augmenter_of(search.augmenter).LIMITS
    new_spec(release.model.spec.network, Augmentation(search.augmenter, limits))
    chosen = in_modality(_choose(release, writers, search), release.model.spec.modality)
    journal = _open_journal(out, _Journal(search, release.name, sorted(hashes_of(chosen)), []))
    matcher = load_matcher(release.model)
    kind = release.manifest.calibration.usable(richest_kind(chosen))
    subjects = [
        objectives.subject_of(matcher, writer, chosen[index - 1], search.signatures, kind)
        for index, writer in enumerate(chosen)
    ]
    swarms = len(subjects) if search.objective is Objective.SILHOUETTE else 1
    with Parallel(jobs) as parallel, tqdm(total=search.iterations, disable=None) as bar:

        def cost(iteration: int, positions: Floats) -> Floats:
            if iteration == len(journal.costs):
                journal.costs.append(_costs(parallel, matcher, subjects, positions, search))
                write_atomically(out / _JOURNAL, msgspec.json.encode(journal))
            bar.update()
            return np.array(journal.costs[iteration])

        shape = search.iterations, swarms, search.particles
        swarm = minimise(
            cost, np.array([*limits.values()]), shape, np.random.default_rng(search.seed)
        )
    mean = _ranges(search.augmenter, swarm.best.mean(axis=0).round(6))
    tuned = Tuned(search.augmenter, mean, journal.seen)
    write_atomically(out / "tuned.json", msgspec.json.encode(tuned))
    return Outcome(tuned, swarm, subjects)


def _choose(release: Release, writers: Sequence[Writer], search: Search) -> list[Writer]:
    if search.objective is Objective.EER:
        trained_on = set(release.manifest.provenance.trained_on)
        writers = [writer for writer in writers if not writer.hashes & trained_on]
    if len(writers) < 2:
        raise CorpusError("tuning needs 2 writers; for the EER, ones the model never trained on")
    order = np.random.default_rng(search.seed).permutation(len(writers))
    return [writers[index] for index in order[: search.writers]]


def _open_journal(out: Path, fresh: _Journal) -> _Journal:
    if not (path := out / _JOURNAL).exists():
        return fresh
    try:
        held = msgspec.json.decode(path.read_bytes(), type=_Journal)
    except msgspec.DecodeError as error:
        raise TillsignError(f"{path} is damaged: {error}") from error
    # More iterations only carry the same search further.
    held.search = msgspec.structs.replace(held.search, iterations=fresh.search.iterations)
    if msgspec.structs.replace(held, costs=[]) != fresh:
        raise TillsignError(
            f"{out} holds a search with other settings, writers or model; choose another folder"
        )
    return held


def _costs(
    parallel: Parallel, matcher: Matcher, subjects: list[Subject], positions: Floats, search: Search
) -> list[list[float]]:
    """(swarms, particles). A job takes several writers, since each job loads the model."""
    work = [(n, subject, positions[n % len(positions)]) for n, subject in enumerate(subjects)]
    size = -(-len(work) // effective_n_jobs(parallel.n_jobs))
    parts = parallel(
        delayed(_measure)(matcher, work[start : start + size], search)
        for start in range(0, len(work), size)
    )
    by_writer = [row for part in parts for row in part]
    if search.objective is Objective.SILHOUETTE:
        return by_writer
    return [[objectives.shared_eer(column) for column in zip(*by_writer, strict=True)]]


def _measure(
    matcher: Matcher, work: list[tuple[int, Subject, Floats]], search: Search
) -> list[list[Any]]:
    by_eer = search.objective is Objective.EER
    measure = objectives.lone_reference_distances if by_eer else objectives.silhouette
    count = search.duplicates or (matcher.DUPLICATES if by_eer else 1)

    def at(place: Floats, number: int, subject: Subject) -> Any:
        ranges = _ranges(search.augmenter, place)
        augmentation = Augmentation(search.augmenter, ranges, duplicates=count)
        # Every particle meets the same random draws, so none can win by luck.
        rng = np.random.default_rng([search.seed, number])
        return measure(matcher, subject, augmentation, rng)

    return [[at(place, n, subject) for place in particles] for n, subject, particles in work]


def _ranges(augmenter: AugmenterName, position: Floats) -> Ranges:
    pairs = zip(augmenter_of(augmenter).LIMITS, position.tolist(), strict=True)
    return {name: (low, high) for name, (low, high) in pairs}
