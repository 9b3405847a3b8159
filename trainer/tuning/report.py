"""A search as a page: its result, its convergence, and a sheet of duplicates."""

import numpy as np

from edge_agent.augment.augmenters import augmenter_of
from trainer.reports import pages
from trainer.reports.report import Table
from trainer.training.tuned import Tuned
from trainer.tuning.objectives import Subject
from trainer.tuning.search import Objective
from trainer.tuning.tune import Outcome

SHEET_WRITERS = 5
SHEET_DUPLICATES = 3
SHEET_FEATURES = 60


def ranges_table(tuned: Tuned) -> Table:
    defaults = augmenter_of(tuned.augmenter).DEFAULTS
    rows = [
        [name, *("{:.3g} to {:.3g}".format(*pair) for pair in (ranges, defaults[name]))]
        for name, ranges in tuned.ranges.items()
    ]
    return ["parameter", "tuned", "default"], rows


def report(outcome: Outcome, objective: Objective) -> bytes:
    costs, rng = outcome.swarm.costs, np.random.default_rng(0)
    convergence = {
        "mean particle": costs.mean(axis=(1, 2)).tolist(),
        "best so far": np.minimum.accumulate(costs.min(axis=2)).mean(axis=1).tolist(),
    }
    return pages.page(
        f"tillsign tuning: {outcome.tuned.augmenter}",
        pages.table(*ranges_table(outcome.tuned)),
        pages.tag("h2", f"Convergence: {objective}"),
        pages.chart(convergence, "iteration", ".3f"),
        pages.tag("h2", "Duplicates"),
        *(_row(subject, outcome.tuned, rng) for subject in outcome.subjects[:SHEET_WRITERS]),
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
