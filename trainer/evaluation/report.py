"""An evaluation as tables, JSON and an HTML page."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import NormalDist

import msgspec
import numpy as np

from broker.support.spreadsheet import write_csv
from edge_agent.release.calibration import Decision
from trainer.evaluation.attempts import Attempt, Pair
from trainer.evaluation.compare import Comparison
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
    promises = [
        [
            *_condition(r),
            name.replace("_", " "),
            f"{100 * promise.promised:g}",
            _cell(promise.measured),
            "MISSED" if promise.missed else "kept",
        ]
        for r in results
        for name, promise in r.promises.items()
    ]
    paces = list(dict.fromkeys(pace for r in results for pace in r.hurried))
    hurried = [
        [
            *_condition(r),
            *(f"{_cell(h.accepted.value)} / {_cell(h.eer)}" for h in r.hurried.values()),
        ]
        for r in results
        if r.hurried
    ]
    found = {
        "EER, % (95% interval). One threshold, but for per-writer, which peeks at test labels": (
            [*_CONDITION, "writers", "skilled", "plain DTW", "strangers", "per-writer"],
            errors,
        ),
        "At the policy's thresholds, %": (
            [
                *_CONDITION,
                *(f"{queries} {decision}" for queries, decision in shown),
                "not enrolled",
            ],
            rates,
        ),
    }
    if hurried:
        found["Forgers who mind the pace: accepted / EER, %"] = [*_CONDITION, *paces], hurried
    found["The promised rates, %"] = [*_CONDITION, "rate", "at most", "measured", ""], promises
    return found


def report(
    scored: Sequence[Scored], facts: dict[str, object], compared: Sequence[Comparison] = ()
) -> Report:
    figures, results = {}, [item.result for item in scored]
    for item in scored:
        caption = _caption(item.result)
        figures[caption] = _plots(item)
        if rows := [[name, _cell(error)] for name, error in item.result.worst_writers.items()]:
            figures[caption] += pages.table(
                ["worst writers", "error at the shared threshold, %"], rows
            )
        figures[caption] += pages.folded("The worst pairs", *map(_pair, item.worst_pairs))
    found: dict[str, object] = {"results": results}
    shown = tables(results)
    if compared:
        found["comparison"] = compared
        shown["Against the other model, %, on the same writers and draws"] = _comparison(compared)
    findings = list(_misses(results)) or ["Every promised rate that could be measured is kept."]
    if not any("forgeries_accepted" in result.promises for result in results):
        findings.append("These writers have no forgeries, so that rate is unmeasured.")
    return Report("tillsign evaluation", facts, found, shown, figures, findings)


def write_scores(scored: Sequence[Scored], path: Path) -> None:
    rows = (
        (*condition, *attempt)
        for item in scored
        for condition in [_condition(item.result)]
        for attempt in item.attempts
    )
    write_csv(path, ("corpus", "protocol", "kind", "references", *Attempt._fields), rows)


def _misses(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        for name, promise in result.promises.items():
            if promise.missed:
                doubt = " More writers may clear it: the interval includes the promise."
                yield (
                    f"MISSED on {_caption(result)}. {100 * promise.measured.value:.3g}% of "
                    f"{name.replace('_', ' ')}, where at most {100 * promise.promised:g}% is "
                    f"promised.{doubt * (promise.measured.low <= promise.promised)}"
                )


def _comparison(compared: Sequence[Comparison]) -> Table:
    rows = [
        [
            *_condition(c),
            c.measure.replace("_", " "),
            *map(_cell, (c.ours, c.theirs)),
            str(c.change),
            c.finding,
        ]
        for c in compared
    ]
    return [*_CONDITION, "measure", "this", "other", "difference", "this is"], rows


def _pair(pair: Pair) -> str:
    attempt = pair.attempt
    said = f"{attempt.truth}: {attempt.decision}, score {attempt.score:.3f}. {attempt.file}"
    return pages.side_by_side(
        pages.figure(pair.query, said, attempt.decision),
        pages.figure(pair.reference, f"nearest reference: {attempt.nearest_reference}"),
    )


def _caption(result: Result) -> str:
    return "{}: {}, {}, references: {}".format(*_condition(result))


def _condition(result: Result | Comparison) -> list[str]:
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
    axes = Axis("wrongly accepted, %", ticks=ticks), Axis("genuine refused, %", ticks=ticks)
    promised = {}
    if promise := item.result.promises.get("forgeries_accepted"):
        promised["forgeries promised"] = [float(_probit(promise.promised))]
    thresholds = {
        "accept up to": [limits.accept for limits in item.result.thresholds],
        "reject beyond": [limits.reject for limits in item.result.thresholds],
    }
    return plot(curves, *axes, marks=promised) + plot(
        histograms, Axis("distance (lower scores higher)"), Axis("density"), marks=thresholds
    )
