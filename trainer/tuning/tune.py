"""Tune an augmenter on a corpus: writers in parallel, seeded, and resumable.

This alone uses joblib, through which a caller can send the work to a cluster.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from broker.support.files import write_atomically
from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Augmentation, augmenter_of
from edge_agent.matchers.loading import load_matcher
from edge_agent.matchers.matcher import Matcher
from edge_agent.release.file import Release
from edge_agent.release.spec import new_spec
from trainer.corpus.writers import CorpusError, Writer, hashes_of, in_modality
from trainer.evaluation.trials import richest_kind
from trainer.training.tuned import Tuned
from trainer.tuning import objectives
from trainer.tuning.journal import Journal, ranges_at, resumed, run_swarms
from trainer.tuning.objectives import Subject
from trainer.tuning.search import Objective, Search
from trainer.tuning.swarm import SwarmResult

_JOURNAL = "journal.json"


@dataclass(frozen=True)
class Outcome:
    tuned: Tuned
    swarm: SwarmResult
    subjects: list[Subject]


def tune(
    release: Release, writers: Sequence[Writer], search: Search, out: Path, jobs: int = -1
) -> Outcome:
    """Write tuned.json to `out`, going on from an unfinished search there.

    The silhouette has a swarm for each writer, and averages their bests. The EER has one swarm.
    """
    limits = augmenter_of(search.augmenter).LIMITS
    new_spec(release.model.spec.network, Augmentation(search.augmenter, limits))
    chosen = in_modality(_choose(release, writers, search), release.model.spec.modality)
    journal = resumed(out / _JOURNAL, Journal(search, release.name, sorted(hashes_of(chosen)), []))
    matcher = load_matcher(release.model)
    kind = release.manifest.calibration.usable(richest_kind(chosen))
    subjects = [
        objectives.subject_of(matcher, writer, chosen[index - 1], search.signatures, kind)
        for index, writer in enumerate(chosen)
    ]
    swarms = len(subjects) if search.objective is Objective.SILHOUETTE else 1
    with Parallel(jobs) as parallel:
        costs = partial(_costs, parallel, matcher, subjects, search)
        swarm = run_swarms(journal, out / _JOURNAL, costs, limits, swarms)
    mean = ranges_at(limits, swarm.best.mean(axis=0).round(6))
    tuned = Tuned(search.augmenter, mean, journal.seen)
    write_atomically(out / "tuned.json", msgspec.json.encode(tuned))
    return Outcome(tuned, swarm, subjects)


def _choose(release: Release, writers: Sequence[Writer], search: Search) -> list[Writer]:
    if search.objective is Objective.EER:
        trained_on = set(release.manifest.provenance.trained_on)
        writers = [writer for writer in writers if not writer.hashes & trained_on]
    if len(writers) < 2:
        raise CorpusError("tuning needs 2 writers; for the EER, ones the model never trained on")
    return search.choose(writers)


def _costs(
    parallel: Parallel, matcher: Matcher, subjects: list[Subject], search: Search, positions: Floats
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
        ranges = ranges_at(augmenter_of(search.augmenter).LIMITS, place)
        augmentation = Augmentation(search.augmenter, ranges, duplicates=count)
        # Every particle meets the same random draws, so none can win by luck.
        rng = np.random.default_rng([search.seed, number])
        return measure(matcher, subject, augmentation, rng)

    return [[at(place, n, subject) for place in particles] for n, subject, particles in work]
