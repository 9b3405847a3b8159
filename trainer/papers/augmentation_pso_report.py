"""The second paper's tables and figures."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from trainer.papers.augmentation_pso import INKS, REFERENCES, Result, Results
from trainer.reports.charts import Axis, plot
from trainer.reports.report import Report, Table

Means = dict[tuple[str, int], list[list[float]]]
"""By scenario and samples: for each number of references, both EERs in % over the seeds."""


def report(results: Results) -> Report:
    facts = msgspec.to_builtins(results.plan) | {
        "seeds": list(range(results.plan.seeds)),
        "tuned_on": results.tuned_on,
        "tested_on": results.tested_on,
        "synthetic": results.synthetic,
    }
    tables, figures = {}, {}
    for corpus in results.tested_on:
        for ink in INKS:
            means = _means([r for r in results.results if (r.corpus, r.ink) == (corpus, ink)])
            caption = f"{corpus}, {ink} ink"
            tables[f"{caption}: EER in %, one threshold / per writer"] = _table(means)
            figures[caption] = _curves(means)
    tables["Parameters"] = (
        ["seed", "scenario", "ranges"],
        [
            [str(seed), name, ", ".join(f"{k} {a:.3g} to {b:.3g}" for k, (a, b) in ranges.items())]
            for seed, scenarios in enumerate(results.ranges)
            for name, ranges in scenarios.items()
        ],
    )
    title = "Intrapersonal parameter optimization for offline handwritten signature augmentation"
    found = {"ranges": results.ranges, "results": results.results}
    return Report(title, facts, found, tables, figures)


def _means(results: Sequence[Result]) -> Means:
    rates = defaultdict(list)
    for r in results:
        rates[r.scenario, r.samples, r.references].append((r.eer.value, r.per_writer_eer))
    return {
        (scenario, samples): [
            (100 * np.mean(rates[scenario, samples, n], axis=0)).tolist() for n in REFERENCES
        ]
        for scenario, samples, _ in rates
    }


def _table(means: Means) -> Table:
    rows = [
        [scenario, str(samples), *(f"{shared:.1f} / {own:.1f}" for shared, own in rates)]
        for (scenario, samples), rates in means.items()
    ]
    return ["scenario", "samples", *(f"references: {n}" for n in REFERENCES)], rows


def _curves(means: Means) -> str:
    drawn, most = "", max(samples for _, samples in means)
    for column, references in enumerate(REFERENCES):
        for row, label in enumerate(("EER with one threshold", "per-writer EER")):
            plain = means["none", 0][column][row]
            lines = {"none": ([0, most], [plain, plain])}
            for (scenario, samples), rates in means.items():
                if samples:
                    xs, ys = lines.get(scenario, ([0], [plain]))
                    lines[scenario] = [*xs, samples], [*ys, rates[column][row]]
            x = Axis("synthetic samples for each reference", "d")
            drawn += plot(lines, x, Axis(f"{label}, %; references: {references}"))
    return drawn
