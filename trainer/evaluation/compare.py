"""Two models on the same writers and draws, so that a difference is not one between samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from edge_agent.release.calibration import Decision
from trainer.evaluation.attempts import Attempt
from trainer.evaluation.evaluate import Condition, Scored
from trainer.evaluation.metrics import Estimate, eer_change, pooled_eer, pooled_rate, rate_change

_RATES = {
    "forgeries_accepted": ("forged", [Decision.ACCEPT]),
    "genuine_not_accepted": ("genuine", [Decision.REVIEW, Decision.REJECT]),
    "genuine_rejected": ("genuine", [Decision.REJECT]),
}


class Comparison(Struct, frozen=True):
    """Of one sort of error, so lower is better."""

    condition: Condition
    measure: str
    ours: float
    theirs: float
    change: Estimate

    @property
    def finding(self) -> str:
        low, high = self.change.low, self.change.high
        return "better" if high < 0 else "worse" if low > 0 else "not clearly different"


def compare(ours: Sequence[Scored], theirs: Sequence[Scored]) -> list[Comparison]:
    """In each condition that both were measured in."""
    others = {item.result.condition: item.attempts for item in theirs}
    return [
        comparison
        for item in ours
        if (condition := item.result.condition) in others
        for comparison in _compared(condition, item.attempts, others[condition])
    ]


def _compared(
    condition: Condition, ours: list[Attempt], theirs: list[Attempt]
) -> Iterator[Comparison]:
    writers = sorted({a.writer for a in ours} & {a.writer for a in theirs})

    def column(attempts: list[Attempt], truth: str, field: str) -> list[np.ndarray]:
        values: dict[str, list[Any]] = defaultdict(list)
        for attempt in attempts:
            if attempt.truth == truth:
                values[attempt.writer].append(getattr(attempt, field))
        return [np.array(values[writer]) for writer in writers]

    new, old = ([column(a, t, "distance") for t in ("genuine", "forged")] for a in (ours, theirs))
    if any(map(len, new[1])):
        eers = pooled_eer(*new).value, pooled_eer(*old).value
        yield Comparison(condition, "eer", *eers, eer_change(old, new))
    for measure, (truth, wrong) in _RATES.items():
        after, before = (
            [np.isin(own.astype(str), wrong) for own in column(attempts, truth, "decision")]
            for attempts in (ours, theirs)
        )
        if any(map(len, after)):
            rates = pooled_rate(after).value, pooled_rate(before).value
            yield Comparison(condition, measure, *rates, rate_change(before, after))
