"""The second paper's tables and figures."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
import numpy as np

from trainer.evaluation.metrics import RESAMPLES
from trainer.papers.augmentation_pso import REFERENCES, Result, Results
from trainer.reports.charts import Axis, plot
from trainer.reports.report import Report, Table

Groups = dict[tuple[str, int], dict[int, list[Result]]]
"""By scenario and samples, and then by references: the result of each seed."""


def report(results: Results) -> Report:
    facts = msgspec.to_builtins(results.plan) | {
        "seeds": list(range(results.plan.seeds)),
        "tuned_on": results.tuned_on,
        "tested_on": results.tested_on,
        "synthetic": results.synthetic,
    }
    tables, figures = {}, {}
    for corpus in results.tested_on:
        groups = _grouped([result for result in results.results if result.corpus == corpus])
        tables[f"{corpus}: EER in %, one threshold / per writer"] = _table(groups, _rates)
        tables[f"{corpus}: fewer errors per writer, in % of those with none"] = _table(
            groups, partial(gain, groups["none", 0])
        )
        figures[corpus] = _curves(groups)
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


def _grouped(results: Sequence[Result]) -> Groups:
    groups: Groups = defaultdict(lambda: defaultdict(list))
    for result in results:
        groups[result.scenario, result.samples][result.references].append(result)
    return groups


def _means(seeds: Sequence[Result]) -> list[float]:
    """Both EERs, in %."""
    return list(100 * np.mean([(r.eer, float(np.mean(r.writer_eers))) for r in seeds], axis=0))


def _rates(seeds: Sequence[Result]) -> str:
    return " / ".join(f"{rate:.1f}" for rate in _means(seeds))


def gain(plain: dict[int, list[Result]], seeds: Sequence[Result]) -> str:
    """With a 95% interval, from resampling the writers with both of their errors."""
    before, after = (
        np.mean([result.writer_eers for result in side], axis=0)
        for side in (plain[seeds[0].references], seeds)
    )
    picks = np.random.default_rng(0).integers(len(before), size=(RESAMPLES, len(before)))
    measured, resampled = (
        100 * (before - after)[at].sum(-1) / np.maximum(before[at].sum(-1), 1e-12)
        for at in (slice(None), picks)
    )
    return "{:.0f} ({:.0f} to {:.0f})".format(measured, *np.quantile(resampled, [0.025, 0.975]))


def _table(groups: Groups, cell: Callable[[Sequence[Result]], str]) -> Table:
    rows = [
        [scenario, str(samples), *(cell(group[count]) for count in REFERENCES)]
        for (scenario, samples), group in groups.items()
    ]
    return ["scenario", "samples", *(f"references: {n}" for n in REFERENCES)], rows


def _curves(groups: Groups) -> str:
    drawn, most = "", max(samples for _, samples in groups)
    for references in REFERENCES:
        for row, label in enumerate(("EER with one threshold", "per-writer EER")):
            plain = _means(groups["none", 0][references])[row]
            lines = {"none": ([0, most], [plain, plain])}
            for (scenario, samples), group in groups.items():
                if samples:
                    xs, ys = lines.get(scenario, ([0], [plain]))
                    lines[scenario] = [*xs, samples], [*ys, _means(group[references])[row]]
            x = Axis("synthetic samples for each reference", "d")
            drawn += plot(lines, x, Axis(f"{label}, %; references: {references}"))
    return drawn
