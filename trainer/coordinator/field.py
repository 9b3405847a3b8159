"""Pool the tills' reports, and read error rates from them. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from broker.protocol.reports import EDGES, LEAST_PEOPLE, WIDTH, Cell, Histogram, Report
from edge_agent.arrays import Floats
from edge_agent.guards.references import ADVISED_REFERENCES
from edge_agent.release.calibration import Calibration, Policy
from edge_agent.signatures.kinds import Kind
from trainer.evaluation.metrics import equal_error, rate_bound

LEAST_TILLS, ALWAYS_ENOUGH = 5, 50
MOST_DISTANCES = 1000
"""That stand for one histogram, whatever its counts."""


def enough_of(tills: int) -> int:
    """How many of so many tills must report, for their evidence to be strong."""
    return min(max(tills // 5, LEAST_TILLS), ALWAYS_ENOUGH)


def doubted(tills: int) -> int:
    """How many of them may be hostile or lazy without harm."""
    return tills // 5


class Pool:
    """One histogram from each of some tills. None counts for more than the median till."""

    def __init__(self, histograms: Mapping[str, Histogram | None]):
        self._held = {till: held for till, held in histograms.items() if held}
        self._people = _capped([held.people for held in self._held.values()])
        self.writers = sum(self._people)

    def __len__(self) -> int:
        return len(self._held)

    @cached_property
    def rows(self) -> dict[str, Floats]:
        """Each till's distances in order, spread evenly over their bins."""
        sizes, rows = _capped([sum(held.counts) for held in self._held.values()]), {}
        shrink = min(MOST_DISTANCES / max(sizes, default=1), 1)
        for (till, held), size in zip(self._held.items(), sizes, strict=True):
            counts, size = np.array(held.counts), max(round(size * shrink), 1)
            ends, ranks = counts.cumsum(), (np.arange(size) + 0.5) * counts.sum() / size
            at = ends.searchsorted(ranks)
            rows[till] = EDGES[held.first + at] - WIDTH * (ends[at] - ranks) / counts[at]
        return rows

    @cached_property
    def values(self) -> Floats:
        return np.concatenate(list(self.rows.values()))

    @cached_property
    def people(self) -> list[Floats]:
        """A histogram does not say whose distances are whose. The worst is assumed: that a till's
        closest ones are all to one writer."""
        pairs = zip(self.rows.values(), self._people, strict=True)
        return [own for row, count in pairs for own in np.array_split(row, min(count, len(row)))]

    def typical(self, share: float) -> float:
        """The median till's quantile, which no few tills can move far."""
        return float(np.median([row[int(share * (len(row) - 1))] for row in self.rows.values()]))

    def within(self, distance: float) -> float:
        return float(np.mean(self.values <= distance))

    def most_within(self, distance: float) -> float:
        """The confidence bound on `within`."""
        hits = np.array([[np.sum(own <= distance)] for own in self.people])
        return float(rate_bound(hits, np.array(list(map(len, self.people))))[0])

    def without_closest(self, tills: int, distance: float) -> "Pool":
        """Less the tills that have the largest share within `distance`."""
        rows = self.rows
        ranked = sorted(rows, key=lambda till: (-np.mean(rows[till] <= distance), rows[till][0]))
        return Pool({till: self._held[till] for till in ranked[tills:]})

    def without_furthest(self, tills: int) -> "Pool":
        ranked = sorted(self.rows, key=lambda till: -self.rows[till][-1])
        return Pool({till: self._held[till] for till in ranked[tills:]})


def _capped(sizes: list[int]) -> list[int]:
    median = sorted(sizes)[(len(sizes) - 1) // 2] if sizes else 0
    return [min(size, median) for size in sizes]


@dataclass(frozen=True)
class Evidence:
    """On one kind of capture with one number of references."""

    genuine: Pool
    strangers: Pool
    forged: list[Pool]
    """As they were made, at each other pace, and with the confirmed fraud."""
    enough: int

    @classmethod
    def of(cls, cells: Mapping[str, Cell], enough: int) -> "Evidence":
        # A till that lacks a way counts with its first, so that no way rests on a few tills.
        forged = [
            {t: c.forged[way if way < len(c.forged) else 0] for t, c in cells.items()}
            for way in range(max(len(cell.forged) for cell in cells.values()))
        ]
        if any(cell.with_fraud for cell in cells.values()):
            forged.append({till: c.with_fraud or c.forged[0] for till, c in cells.items()})
        return cls(
            Pool({till: cell.genuine for till, cell in cells.items()}),
            Pool({till: cell.strangers for till, cell in cells.items()}),
            list(map(Pool, forged)),
            enough,
        )

    def suffices(self, pool: Pool) -> bool:
        return len(pool) >= self.enough and pool.writers >= self.enough * LEAST_PEOPLE

    @property
    def strong(self) -> bool:
        """Only then may it loosen a threshold, or pass a model."""
        return all(map(self.suffices, (self.genuine, self.strangers, self.forged[0])))

    @property
    def error(self) -> float:
        """The equal error rate on the forgeries as they were made."""
        return equal_error(self.genuine.values, self.forged[0].values)[0]


class Rates(Struct, frozen=True):
    """Measured at a release's thresholds."""

    kind: Kind
    tills: int
    writers: int
    strong: bool
    genuine_accepted: float
    genuine_rejected: float
    forgeries_accepted: float
    """At the pace that suits a forger best."""
    forgeries_bound: float
    """The most that this may be on other people, with 90% confidence."""
    strangers_accepted: float | None
    eer: float


class Field:
    """The reports of some tills on one model. `enough` of them make strong evidence."""

    def __init__(self, reports: Mapping[str, Report], enough: int = LEAST_TILLS):
        self.reports, self.enough = reports, enough
        self._cells: dict[tuple[str, int], dict[str, Cell]] = defaultdict(dict)
        self._pooled: dict[tuple[str, int], Evidence] = {}
        for till, report in sorted(reports.items()):
            for cell in report.cells:
                self._cells[cell.kind, cell.references][till] = cell

    def among(self, tills: Iterable[str], enough: int) -> "Field":
        return Field({till: self.reports[till] for till in tills if till in self.reports}, enough)

    def evidence(self, kind: Kind, references: int = ADVISED_REFERENCES) -> Evidence | None:
        if (key := (kind, references)) in self._cells and key not in self._pooled:
            self._pooled[key] = Evidence.of(self._cells[key], self.enough)
        return self._pooled.get(key)

    def is_strong(self, kind: Kind) -> bool:
        found = (self.evidence(kind, count + 1) for count in range(ADVISED_REFERENCES))
        return all(evidence and evidence.strong for evidence in found)

    def errors(self, kinds: Iterable[Kind]) -> dict[Kind, float]:
        found = {kind: self.evidence(kind) for kind in kinds}
        return {kind: its.error for kind, its in found.items() if its and its.genuine}

    def rates(
        self, calibration: Calibration, policy: Policy, references: int = ADVISED_REFERENCES
    ) -> list[Rates]:
        measured = []
        for kind, its in calibration.kinds.items():
            if not ((found := self.evidence(kind, references)) and found.genuine):
                continue
            limits = its.curves(references).thresholds(policy)
            measured.append(
                Rates(
                    kind,
                    len(found.genuine),
                    found.genuine.writers,
                    found.strong,
                    found.genuine.within(limits.accept),
                    1 - found.genuine.within(limits.reject),
                    max(pool.within(limits.accept) for pool in found.forged),
                    max(pool.most_within(limits.accept) for pool in found.forged),
                    found.strangers.within(limits.accept) if found.strangers else None,
                    found.error,
                )
            )
        return measured


def credible(reports: Mapping[str, Report]) -> dict[str, Report]:
    """Without a few tills whose impostors mostly come closer than their genuine signatures.

    No model is that wrong, so their drills are muddled or made up. More than a few are believed.
    """

    def is_odd(report: Report) -> bool:
        upside_down = [
            any(h and h.middle < cell.genuine.middle for h in (cell.forged[0], cell.strangers))
            for cell in report.cells
            if cell.genuine
        ]
        return 2 * sum(upside_down) > len(upside_down)

    sound = {till: report for till, report in reports.items() if not is_odd(report)}
    return sound if len(reports) - len(sound) <= doubted(len(reports)) else dict(reports)
