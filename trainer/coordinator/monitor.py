"""Show a running coordinator to people and to Prometheus."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from rich.console import Group
from rich.table import Table
from rich.text import Text

from broker.protocol.messages import Outcome
from broker.support.errors import TillsignError
from trainer.coordinator.canaries import Finding
from trainer.coordinator.gate import OVERALL
from trainer.coordinator.ledger import Summary
from trainer.coordinator.privacy import DELTA, epsilon
from trainer.coordinator.sharing.overview import GroupState

SHOWN_ROUNDS = 10


@dataclass(frozen=True)
class Snapshot:
    doing: str
    connected: bool
    tills: Mapping[str, int]
    quorum: int | None
    tills_by_release: Mapping[int, int]
    release: int | None
    error: float | None
    ignored: int
    history: tuple[Summary, ...]
    findings: Mapping[bool, Finding | None]
    """On each model's trial, by whether it is the fleet's second."""

    @property
    def epsilon(self) -> float | None:
        """None unless the last completed round added noise."""
        noises = [summary.noise for summary in self.history if summary.completed]
        return epsilon(noises) if noises and noises[-1] else None


def render(snapshot: Snapshot) -> Group:
    table = Table("round", "invited", "accepted", "error", "result", box=None)
    for summary in snapshot.history[-SHOWN_ROUNDS:]:
        error = f"{summary.errors[OVERALL]:.2%}" if summary.errors else "-"
        cells = summary.number, summary.invited, summary.accepted, error, summary.note
        table.add_row(*(Text(str(cell)) for cell in cells))
    lines = [
        snapshot.doing,
        "tills: " + ", ".join(f"{count} {state}" for state, count in snapshot.tills.items()),
    ]
    if snapshot.release:
        error = "not measured" if snapshot.error is None else f"{snapshot.error:.2%}"
        lines.append(
            f"release {snapshot.release}: validation error {error}, "
            f"on {snapshot.tills_by_release.get(snapshot.release, 0)} tills"
        )
    if (spent := snapshot.epsilon) is not None:
        lines.append(f"privacy spent: epsilon {spent:.3g} at delta {DELTA:g}")
    return Group(*map(Text, lines), *([table] if snapshot.quorum else []))


@dataclass(frozen=True)
class HubMetrics:
    latest: Callable[[], Snapshot]
    groups: Callable[[], list[GroupState]]

    def collect(self) -> Iterator[Metric]:
        yield from _of_groups(self.groups())
        now = self.latest()
        completed = sum(summary.completed for summary in now.history)
        rounds = {"completed": completed, "abandoned": len(now.history) - completed}
        outcomes = sum((s.tally for s in now.history), Counter[Outcome]())
        for kind, name, label, values in (
            (CounterMetricFamily, "rounds", "result", rounds),
            (CounterMetricFamily, "updates", "outcome", {o.value: outcomes[o] for o in Outcome}),
            (GaugeMetricFamily, "tills", "state", now.tills),
            (GaugeMetricFamily, "tills_on_release", "release", now.tills_by_release),
        ):
            family = kind(f"tillsign_{name}", f"By {label}.", labels=[label])
            for key, value in values.items():
                family.add_metric([str(key)], value)
            yield family
        yield CounterMetricFamily(
            "tillsign_messages_ignored", "Unsigned or malformed.", now.ignored
        )
        for name, meaning, figure in (
            ("broker_connected", "1 or 0.", now.connected),
            ("quorum", "Ready tills that a round needs.", now.quorum),
            ("release", "The fleet's release number.", now.release),
            ("validation_error", "Of that release.", now.error),
            ("epsilon", f"At delta {DELTA:g}.", now.epsilon),
        ):
            if figure is not None:
                yield GaugeMetricFamily(f"tillsign_{name}", meaning, figure)


def _of_groups(groups: list[GroupState]) -> Iterator[Metric]:
    figures: dict[str, Callable[[GroupState], float]] = {
        "records": lambda group: group.records,
        "erasures_unconfirmed": lambda group: group.unconfirmed_erasures,
        "most_behind": lambda group: max((till.behind for till in group.tills), default=0),
        "most_megabytes": lambda group: max((till.megabytes for till in group.tills), default=0),
        "tills": lambda group: len(group.tills),
        "tills_held": lambda group: sum(till.held or till.out_of_room for till in group.tills),
        "tills_to_upgrade": lambda group: sum(till.needs_upgrade for till in group.tills),
    }
    for name, figure in figures.items():
        family = GaugeMetricFamily(f"tillsign_group_{name}", "By group.", labels=["group"])
        for group in groups:
            family.add_metric([group.name], figure(group))
        yield family


def serve_metrics(host: str, port: int, *collectors: Collector) -> None:
    registry = CollectorRegistry()
    for collector in collectors:
        registry.register(collector)
    try:
        start_http_server(port, host, registry)
    except OSError as error:
        raise TillsignError(
            f"cannot serve metrics on {host}:{port}: {error.strerror}; see --metrics-port"
        ) from error
