"""An evaluation as tables, JSON and an HTML page."""

from collections.abc import Sequence
from statistics import NormalDist

import msgspec
import numpy as np

from edge_agent.release.calibration import Decision
from trainer.evaluation.evaluate import QUERIES, Result, Scored
from trainer.evaluation.metrics import Estimate, error_curves
from trainer.reports import pages
from trainer.reports.charts import Axis, plot
from trainer.reports.report import Report, Table

_CONDITION = ["corpus", "protocol", "kind", "refs"]
_TICKS = (0.0005, 0.01, 0.05, 0.2, 0.5)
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


def report(scored: Sequence[Scored], facts: dict[str, object]) -> Report:
    figures, results = {}, [item.result for item in scored]
    for item in scored:
        caption = "{}: {}, {}, references: {}".format(*_condition(item.result))
        figures[caption] = _plots(item)
        if rows := [[name, _cell(error)] for name, error in item.result.worst_writers.items()]:
            figures[caption] += pages.table(
                ["worst writers", "error at the shared threshold, %"], rows
            )
    return Report("tillsign evaluation", facts, {"results": results}, tables(results), figures)


def _condition(result: Result) -> list[str]:
    return [str(value) for value in msgspec.structs.astuple(result.condition)]


def _cell(value: Estimate | float | None) -> str:
    return (
        "-" if value is None else f"{100 * value:.1f}" if isinstance(value, float) else str(value)
    )


def _plots(item: Scored) -> str:
    """The DET curves, whose axes are in standard normal deviates, and the distances."""
    curves, histograms = {}, {}
    for label, distances, others in (
        ("skilled forgeries", item.distances, "forged"),
        ("skilled, plain DTW", item.baseline, "forged"),
        ("strangers", item.distances, "strangers"),
    ):
        if len(distances[others]):
            _, accepted, refused = error_curves(distances["genuine"], distances[others])
            corners = np.unique(np.round(np.column_stack([accepted, -refused]), 4), axis=0)
            curves[label] = tuple(_probit(np.abs(corners).clip(1e-5, 1 - 1e-5)).T)
    for queries in QUERIES:
        if len(item.distances[queries]):
            density, edges = np.histogram(item.distances[queries], 60, density=True)
            histograms[queries] = edges.repeat(2), np.pad(density.repeat(2), 1)
    ticks = {float(_probit(tick)): f"{100 * tick:g}" for tick in _TICKS}
    det = plot(
        curves, Axis("wrongly accepted, %", ticks=ticks), Axis("genuine refused, %", ticks=ticks)
    )
    return det + plot(histograms, Axis("distance (lower scores higher)"), Axis("density"))
