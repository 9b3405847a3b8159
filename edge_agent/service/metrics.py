"""A till's own figures, for Prometheus. The hub exports the same counts under the same words."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

from msgspec.structs import asdict
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from broker.support.extras import has_extra
from edge_agent.signatures.kinds import Modality
from edge_agent.store.counts import count_open_reviews, counts_of
from edge_agent.till.verifier import Verifier

COUNTERS = {
    "verdicts": ("decision", {"accept": "accepted", "review": "reviewed", "reject": "rejected"}),
    "answers": ("answer", {"genuine": "confirmed", "forged": "forged"}),
    "fraud": ("decision", {"accept": "forged_accepted"}),
}
"""For each metric: its label, and the field of `Counts` for each value of that."""


@dataclass(frozen=True)
class TillMetrics:
    till: Verifier
    problems: int

    def collect(self) -> Iterator[Metric]:
        store = self.till.store
        counts = {modality: counts_of(store.database, modality) for modality in Modality}
        for name, (label, fields) in COUNTERS.items():
            total = CounterMetricFamily(f"tillsign_{name}", f"By {label}.", labels=["model", label])
            for modality, its in counts.items():
                for value, field in fields.items():
                    total.add_metric([modality, value], getattr(its, field))
            yield total
        info = GaugeMetricFamily("tillsign_info", "1.", labels=["model", "name", "version"])
        rates = GaugeMetricFamily("tillsign_policy", "In force.", labels=["model", "rate"])
        for modality in Modality if has_extra("image") else [Modality.PEN]:
            release = self.till.models.get(modality).release
            info.add_metric([modality, release.name, version("tillsign")], 1)
            for name, rate in asdict(self.till.policy(modality)).items():
                rates.add_metric([modality, name], rate)
        yield from (info, rates)
        for name, meaning, figure in (
            ("open_reviews", "Waiting for staff.", count_open_reviews(store.database)),
            ("customers", "Enrolled.", len(store.customers)),
            ("problems", "Those that /health lists.", self.problems),
        ):
            yield GaugeMetricFamily(f"tillsign_{name}", meaning, figure)
