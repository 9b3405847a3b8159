"""An evaluation as tables, JSON and an HTML page."""

from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist

import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from broker.support.files import write_atomically
from broker.support.parallel import mapped
from edge_agent.arrays import Floats
from edge_agent.release.calibration import Decision
from trainer.evaluation.evaluate import QUERIES, Result, Scored
from trainer.evaluation.metrics import Estimate, error_curves
from trainer.reports import pages, plots

Table = tuple[list[str], list[list[str]]]

_CONDITION = ["corpus", "protocol", "kind", "refs"]
_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5)
_probit = np.vectorize(NormalDist().inv_cdf)


def tables(results: Sequence[Result]) -> dict[str, Table]:
    """By caption."""
    errors = [
        [
            *_condition(r),
            str(r.writers)
            + (f" (+{r.writers_with_too_few} too few)" * bool(r.writers_with_too_few)),
            *map(_cell, (r.eer, r.baseline_eer, r.strangers_eer, r.per_writer_eer)),
        ]
        for r in results
    ]
    shown = [("genuine", decision) for decision in Decision]
    shown += [("forged", Decision.ACCEPT), ("strangers", Decision.ACCEPT)]
    rates = [
        [
            *_condition(r),
            *(_cell(r.decisions.get(queries, {}).get(decision)) for queries, decision in shown),
            _cell(r.failures_to_enrol),
        ]
        for r in results
    ]
    return {
        "EER, % (95% interval). One threshold, but for per-writer, which peeks at test labels": (
            [*_CONDITION, "writers", "skilled", "plain DTW", "strangers", "per-writer"],
            errors,
        ),
        "At the shipped thresholds, %": (
            [
                *_CONDITION,
                *(f"{queries} {decision}" for queries, decision in shown),
                "not enrolled",
            ],
            rates,
        ),
    }


def as_json(scored: Sequence[Scored], facts: dict[str, object]) -> bytes:
    return msgspec.json.encode({**facts, "results": [item.result for item in scored]})


def write_report(
    scored: Sequence[Scored], facts: dict[str, object], out: Path, jobs: int = 1
) -> None:
    """Write results.json and report.html."""
    write_atomically(out / "results.json", msgspec.json.format(as_json(scored, facts)))
    parts = [pages.table(["", ""], [[name, str(value)] for name, value in facts.items()])]
    for caption, table in tables([item.result for item in scored]).items():
        parts += [pages.tag("h2", caption), pages.table(*table)]
    for item, plot in zip(scored, mapped(_plots, scored, jobs), strict=True):
        corpus, protocol, kind, references = _condition(item.result)
        parts += [
            pages.tag("h2", f"{corpus}: {protocol}, {kind}, references: {references}"),
            plot,
        ]
        if worst := item.result.worst_writers:
            rows = [[name, _cell(error)] for name, error in worst.items()]
            parts.append(pages.table(["worst writers", "error at the shared threshold, %"], rows))
    write_atomically(out / "report.html", pages.page("tillsign evaluation", *parts))


def _condition(result: Result) -> list[str]:
    return [str(value) for value in msgspec.structs.astuple(result.condition)]


def _cell(value: Estimate | float | None) -> str:
    return (
        "-" if value is None else f"{100 * value:.1f}" if isinstance(value, float) else str(value)
    )


def _plots(item: Scored) -> str:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    det, spread = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    _det(det, item.distances, "forged", "skilled forgeries")
    _det(det, item.baseline, "forged", "skilled forgeries, plain DTW")
    _det(det, item.distances, "strangers", "strangers")
    labels, limits = [f"{100 * tick:g}" for tick in _TICKS], _probit([5e-4, 0.6])
    det.set_xticks(_probit(_TICKS), labels)
    det.set_yticks(_probit(_TICKS), labels)
    det.set(xlim=limits, ylim=limits, xlabel="wrongly accepted, %", ylabel="genuine refused, %")
    det.grid(alpha=0.3)
    for queries in QUERIES:
        if len(distances := item.distances[queries]):
            spread.hist(
                distances, 60, density=True, alpha=0.55, label=queries, histtype="stepfilled"
            )
    spread.set(xlabel="distance (lower scores higher)", yticks=[])
    for axes in (det, spread):
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper right")
    return plots.as_svg(figure)


def _det(axes: Axes, by_queries: dict[str, Floats], others: str, label: str) -> None:
    if len(distances := by_queries[others]):
        _, accepted, refused = error_curves(by_queries["genuine"], distances)
        corners = np.unique(np.round(np.column_stack([accepted, -refused]), 4), axis=0)
        axes.plot(*_probit(np.abs(corners).clip(1e-5, 1 - 1e-5)).T, label=label)
