"""The gate on the fleet's writers: two models, compared till by till on the same signatures."""

from collections import defaultdict

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.signatures.kinds import Kind
from trainer.coordinator.field import Field, Pool, doubted
from trainer.coordinator.gate import GATE_REFERENCES, OVERALL, STRANGERS, Errors

SOFTNESS = 0.2
"""Of the distances' interquartile range. A near miss counts in part, which steadies few writers."""


def same_signatures(before: Field, after: Field) -> list[str]:
    """The tills whose drills did not change between their two reports."""
    return [
        till
        for till, report in after.reports.items()
        if till in before.reports and before.reports[till].basis == report.basis
    ]


def changes(before: Field, after: Field) -> Errors:
    """How much each error rose. Empty unless both are strong on some kind of capture.

    `OVERALL` is on the forgeries as they were made, and on each till's richest kind, since its
    payments are judged on that. Each kind's own error is at the pace that suits a forger best.
    """
    rises: dict[str, dict[str, float]] = defaultdict(dict)
    strong = (kind for kind in Kind if before.is_strong(kind) and after.is_strong(kind))
    for kind in sorted(strong, key=lambda kind: len(kind.ladder)):
        pairs = [[_errors(field, kind, n) for field in (before, after)] for n in GATE_REFERENCES]
        for name, till in set.intersection(*(set(errors) for pair in pairs for errors in pair)):
            rises[name][till] = float(
                np.mean([new[name, till] - old[name, till] for old, new in pairs])
            )
    return {name: _wary_mean(np.array([*tills.values()])) for name, tills in sorted(rises.items())}


def _errors(field: Field, kind: Kind, references: int) -> dict[tuple[str, str], float]:
    """By name and till."""
    found = field.evidence(kind, references)
    assert found
    made, *others = (_soft_errors(found.genuine, pool) for pool in found.forged)
    worst = max([made, *others], key=lambda errors: np.median([*errors.values()]))
    strangers = _soft_errors(found.genuine, found.strangers)
    named = {OVERALL: made, kind.value: worst, STRANGERS: strangers}
    return {(name, till): error for name, its in named.items() for till, error in its.items()}


def _soft_errors(genuine: Pool, others: Pool) -> dict[str, float]:
    """At one threshold for all tills. Medians place it, so a few tills cannot misplace it."""
    (low, below), (high, above) = (
        (pool.typical(0.5), max(pool.typical(0.75) - pool.typical(0.25), 0.01))
        for pool in (genuine, others)
    )
    threshold, width = low + (high - low) * below / (below + above), SOFTNESS * (below + above) / 2

    def beyond(row: Floats) -> float:
        return float(0.5 + 0.5 * np.tanh((row - threshold) / (2 * width)).mean())

    tills = genuine.rows.keys() & others.rows.keys()
    return {t: (beyond(genuine.rows[t]) + 1 - beyond(others.rows[t])) / 2 for t in tills}


def _wary_mean(rises: Floats) -> float:
    """The few tills that favour the new model most are left out, so that they cannot pass it. The
    few that object most count like the next, so that they cannot block it."""
    ordered, few = np.sort(rises), doubted(len(rises))
    return float(np.minimum(ordered[few:], ordered[-1 - few]).mean())
