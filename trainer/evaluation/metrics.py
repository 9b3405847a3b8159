"""Error rates from distances, with bootstrap intervals over writers."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from edge_agent.arrays import Floats
from edge_agent.guards.references import ADVISED_REFERENCES
from trainer.corpus.writers import Writer, by_corpus
from trainer.evaluation.trials import (
    DRAWS,
    Gaps,
    Scorer,
    Trials,
    draw_trials,
    measure_gaps,
    richest_kind,
)

RESAMPLES = 1000
CONFIDENCE = 0.9
LEAST_CORRELATION = 0.15
"""Between two attempts on one writer. A few writers may all happen to be alike, and hide it."""
_THRESHOLDS = 2000


class Estimate(Struct, frozen=True):
    """A fraction, and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = 2 if abs(self.value) < 0.01 else 1
        value, low, high = (f"{100 * x:.{digits}f}" for x in (self.value, self.low, self.high))
        return f"{value} ({low}{' to ' if self.low < 0 else '-'}{high})"


def error_curves(genuine: Floats, others: Floats) -> tuple[Floats, Floats, Floats]:
    """Every threshold, with the shares of others accepted and of genuine turned away."""
    thresholds = np.append(-np.inf, np.unique(np.concatenate([genuine, others])))
    accepted = np.sort(others).searchsorted(thresholds, "right") / len(others)
    refused = 1 - np.sort(genuine).searchsorted(thresholds, "right") / len(genuine)
    return thresholds, accepted, refused


def equal_error(genuine: Floats, others: Floats) -> tuple[float, float]:
    """The equal error rate, and the threshold that gives it."""
    thresholds, accepted, refused = error_curves(genuine, others)
    return float(_crossing(accepted, refused)), float(thresholds[np.argmax(accepted >= refused)])


def _crossing(accepted: Floats, refused: Floats) -> Floats:
    """Where a rising and a falling curve meet, along the last axis, between their samples."""
    after = np.argmax(accepted >= refused, axis=-1, keepdims=True)
    a0, a1, r0, r1 = (
        np.take_along_axis(curve, at, -1)[..., 0]
        for curve in (accepted, refused)
        for at in (np.maximum(after - 1, 0), after)
    )
    result: Floats = a0 + (a1 - a0) * (r0 - a0) / np.maximum((r0 - a0) + (a1 - r1), 1e-12)
    return result


def pooled_eer(genuine: Sequence[Floats], others: Sequence[Floats]) -> Estimate:
    """One threshold for all writers. Each sequence has one array for each writer."""
    eer = equal_error(np.concatenate(genuine), np.concatenate(others))[0]
    return _estimate(eer, resampled_eers(genuine, others))


def resampled_eers(genuine: Sequence[Floats], others: Sequence[Floats]) -> Floats:
    """For bootstrap samples of the writers."""
    all_genuine, all_others = np.concatenate(genuine), np.concatenate(others)
    quantiles = np.linspace(0, 1, _THRESHOLDS // 2)
    grid = np.concatenate([np.quantile(part, quantiles) for part in (all_genuine, all_others)])
    grid = np.append(-np.inf, np.sort(grid))
    weights = _resamples(len(genuine))

    def share_within(parts: Sequence[Floats]) -> Floats:
        counts = np.array([np.sort(part).searchsorted(grid, "right") for part in parts])
        totals: Floats = weights @ counts
        return totals / np.maximum(totals[:, -1:], 1)

    return _crossing(share_within(others), 1 - share_within(genuine))


def per_writer_eer(trials: Sequence[Trials]) -> float:
    """The mean over writers and draws, as papers give it."""
    draws = (
        zip(np.split(t.genuine, DRAWS), np.split(t.forged, DRAWS), strict=True) for t in trials
    )
    return float(np.mean([equal_error(*draw)[0] for writer in draws for draw in writer]))


def pooled_rate(outcomes: Sequence[np.ndarray]) -> Estimate:
    """The share of true values, given one boolean array for each writer."""
    return _estimate(*_rates(outcomes))


def _rates(outcomes: Sequence[np.ndarray]) -> tuple[float, Floats]:
    """For the writers, and for bootstrap samples of them."""
    hits, totals = np.array([(part.sum(), len(part)) for part in outcomes], float).T
    weights = _resamples(len(outcomes))
    return hits.sum() / totals.sum(), weights @ hits / np.maximum(weights @ totals, 1)


def rate_change(before: Sequence[np.ndarray], after: Sequence[np.ndarray]) -> Estimate:
    """In `pooled_rate`, for the same writers in the same order. Both get the same samples."""
    (old, olds), (new, news) = _rates(before), _rates(after)
    return _estimate(new - old, news - olds)


def eer_change(before: Sequence[Sequence[Floats]], after: Sequence[Sequence[Floats]]) -> Estimate:
    """As `rate_change`. Each side is the two arguments of `pooled_eer`."""
    change = pooled_eer(*after).value - pooled_eer(*before).value
    return _estimate(change, resampled_eers(*after) - resampled_eers(*before))


def rate_bound(hits: np.ndarray, attempts: np.ndarray, confidence: float = CONFIDENCE) -> Floats:
    """The most that a rate may be on new writers, at each of some thresholds.

    `hits` is (writers, thresholds), and `attempts` is (writers,). Attempts on one writer fail
    together, so this is Wilson's bound for the smaller number of independent ones that they are
    worth. With no attempts it is 1.
    """
    hits, attempts = hits[attempts > 0], attempts[attempts > 0].astype(float)
    if not (writers := len(attempts)):
        return np.ones(hits.shape[1])
    total = attempts.sum()
    rate = hits.sum(axis=0) / total
    scatter = ((hits - np.outer(attempts, rate)) ** 2).sum(axis=0) * writers / max(writers - 1, 1)
    least = total + LEAST_CORRELATION * (attempts * (attempts - 1)).sum()
    worth = total**2 / np.maximum(scatter / np.maximum(rate * (1 - rate), 1e-12), least)
    pull = NormalDist().inv_cdf(confidence) ** 2 / worth
    margin = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    bound: Floats = (rate + pull / 2 + margin) / (1 + pull)
    return bound


def _resamples(writers: int) -> Floats:
    draws = np.random.default_rng(0).multinomial(writers, np.full(writers, 1 / writers), RESAMPLES)
    return draws.astype(float)


def _estimate(value: float, resampled: Floats) -> Estimate:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(float(value), float(low), float(high))


def adversaries(trials: Sequence[Trials]) -> Floats:
    """The forgeries' distances or, in a corpus with none, the strangers'."""
    forged = np.concatenate([t.forged for t in trials])
    return forged if len(forged) else np.concatenate([t.strangers for t in trials])


def most_references(gaps: Sequence[Gaps], wanted: int) -> int:
    """As many as are wanted, or as the corpus allows."""
    return min(wanted, max(min(table.writer.pool, len(table.genuine) - 1) for table in gaps))


def headline_eer(
    scorer: Scorer, writers: Sequence[Writer], references: Sequence[int] = (ADVISED_REFERENCES,)
) -> float:
    """The mean EER, over corpora and over these numbers of references from the pool."""
    eers = []
    for members in by_corpus(writers).values():
        strangers = 0 if any(writer.forged for writer in members) else 50
        gaps = list(measure_gaps(scorer, members, richest_kind(members), strangers))
        for count in references:
            trials = draw_trials(gaps, most_references(gaps, count))
            if len(others := adversaries(trials)):
                eers.append(equal_error(np.concatenate([t.genuine for t in trials]), others)[0])
    return float(np.mean(eers)) if eers else float("nan")
