"""A search as a page: its result, its convergence, and a sheet of what it makes."""

import numpy as np

from edge_agent.augment.augmenters import Ranges, augmenter_of
from trainer.corpus.styles import Style
from trainer.corpus.synthetic import synthetic_writers
from trainer.corpus.variation import DEFAULTS
from trainer.reports import pages
from trainer.reports.report import Table
from trainer.training.tuned import Tuned
from trainer.tuning import generator
from trainer.tuning.likeness import RESPECTS
from trainer.tuning.objectives import Subject
from trainer.tuning.search import Objective
from trainer.tuning.swarm import SwarmResult
from trainer.tuning.tune import Outcome

SHEET_WRITERS = 5
SHEET_DUPLICATES = 3
SHEET_FEATURES = 60


def ranges_table(tuned: Ranges, defaults: Ranges) -> Table:
    rows = [
        [name, *("{:.3g} to {:.3g}".format(*pair) for pair in (ranges, defaults[name]))]
        for name, ranges in tuned.items()
    ]
    return ["parameter", "tuned", "default"], rows


def _convergence(title: str, swarm: SwarmResult) -> str:
    series = {
        "mean particle": swarm.costs.mean(axis=(1, 2)).tolist(),
        "best so far": np.minimum.accumulate(swarm.costs.min(axis=2)).mean(axis=1).tolist(),
    }
    return pages.tag("h2", f"Convergence: {title}") + pages.chart(series, "iteration", ".3f")


def report(outcome: Outcome, objective: Objective) -> bytes:
    tuned, rng = outcome.tuned, np.random.default_rng(0)
    return pages.page(
        f"tillsign tuning: {tuned.augmenter}",
        pages.table(*ranges_table(tuned.ranges, augmenter_of(tuned.augmenter).DEFAULTS)),
        _convergence(objective, outcome.swarm),
        pages.tag("h2", "Duplicates"),
        *(_row(subject, tuned, rng) for subject in outcome.subjects[:SHEET_WRITERS]),
    )


def generator_report(outcome: generator.Outcome) -> bytes:
    ranges, profiles = outcome.tuned.ranges, outcome.profiles
    means = [
        [pairs, whose, *("" if np.isnan(mean) else f"{mean:.2f}" for mean in profile[pairs][0])]
        for pairs in profiles["volunteers"]
        for whose, profile in profiles.items()
    ]
    captions = "genuine", "a later day", "forged", "forged"
    sheet = (
        "".join(map(pages.figure, [*writer.genuine, *writer.forged], captions))
        for writer in synthetic_writers(SHEET_WRITERS, 0, 2, 2, Style.MIXED, outcome.tuned)
    )
    return pages.page(
        "tillsign tuning: synthetic writers",
        pages.table(*ranges_table(ranges, DEFAULTS)),
        *(_convergence(stage, swarm) for stage, swarm in outcome.swarms.items()),
        pages.tag("h2", "Mean distances, as logarithms"),
        pages.table(["pairs", "writers", *RESPECTS], means),
        pages.tag("h2", "Tuned writers"),
        *(f"<div>{figures}</div>" for figures in sheet),
    )


def _row(subject: Subject, tuned: Tuned, rng: np.random.Generator) -> str:
    augmenter = augmenter_of(tuned.augmenter)
    if augmenter.ON_FEATURES:
        original = subject.embeddings[0]
        both = {"original": original, "duplicate": augmenter.duplicate(original, tuned.ranges, rng)}
        series = {name: row[0, :SHEET_FEATURES].tolist() for name, row in both.items()}
        return pages.chart(series, "feature", ".2f")
    first = subject.signatures[0]
    made = (augmenter.duplicate(first, tuned.ranges, rng) for _ in range(SHEET_DUPLICATES))
    figures = [pages.figure(first, "original"), *(pages.figure(s, "duplicate") for s in made)]
    return f"<div>{''.join(figures)}</div>"
