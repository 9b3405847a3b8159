"""The view, for Prometheus."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import asdict
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge_agent.service.metrics import COUNTERS
from trainer.coordinator.console.view import ONLINE, FleetView, ModelView
from trainer.coordinator.console.viewer import Viewer

Sample = tuple[str, dict[str, str], float]


@dataclass(frozen=True)
class FleetMetrics:
    viewer: Viewer

    def collect(self) -> Iterator[Metric]:
        view, families = self.viewer.view(), dict[str, CounterMetricFamily | GaugeMetricFamily]()
        for name, labels, value in _samples(view):
            if name not in families:
                counts = name.removeprefix("till_") in COUNTERS
                kind = CounterMetricFamily if counts else GaugeMetricFamily
                meaning = f"By {', '.join(labels)}." if labels else "Of the fleet."
                families[name] = kind(f"tillsign_{name}", meaning, labels=list(labels))
            families[name].add_metric(list(labels.values()), value)
        yield from families.values()


def _samples(view: FleetView) -> Iterator[Sample]:
    for till in view.tills:
        named = {"till": till.name}
        facts = {"group": till.group or "", "version": till.version, "state": till.state}
        yield "till_info", named | facts, 1
        yield "till_online", named, till.state == ONLINE
        yield "till_open_reviews", named, till.open_reviews
        yield "till_records_behind", named, till.behind
        yield from (("till_problem", named | {"problem": p}, 1) for p in till.problems)
    for build, count in Counter(till.version for till in view.tills if till.version).items():
        yield "tills_on_version", {"version": build}, count
    oldest = view.erasures[0].at.timestamp() if view.erasures else view.at
    yield "erasures_waiting", {}, view.erasures_waiting
    yield "erasure_wait_seconds", {}, view.at - oldest
    for model in view.models:
        for name, labels, value in _of_model(model, view.at):
            yield name, {"model": model.modality.value} | labels, value


def _of_model(model: ModelView, now: float) -> Iterator[Sample]:
    for name, till in model.tills.items():
        named = {"till": name}
        if till.due:
            yield "till_release", named, till.release
            yield "till_release_due", named, till.due
        for metric, (label, fields) in (
            COUNTERS.items() if model.release or till.totals.verdicts else ()
        ):
            for value, field in fields.items():
                yield f"till_{metric}", named | {label: value}, getattr(till.totals, field)
        for oddity in till.oddities:
            yield "till_stands_out", named | {"measure": oddity.measure}, oddity.rate
    for measured in model.measured:
        rates, groups = measured.rates, ",".join(measured.groups)
        of = {"population": measured.population, "groups": groups, "kind": rates.kind.value}
        yield "drill_writers", of, rates.writers
        for name, promised in asdict(measured.promised).items():
            if (rate := getattr(rates, name)) is not None:
                yield "rate_promised", of | {"rate": name}, promised
                yield "rate_measured", of | {"rate": name}, rate
    waiting = model.waiting
    yield "release_waiting", {}, waiting.number if waiting else 0
    yield "trial_seconds", {}, now - waiting.since if waiting and waiting.since else 0
    for change in waiting.finding.changes if waiting and waiting.finding else ():
        yield "trial_ratio", {"measure": change.measure}, change.times
    withdrawn = (entry.number for entry in model.releases if entry.withdrawn)
    yield "release_withdrawn", {}, max(withdrawn, default=0)
