"""Fit a release's scores and thresholds on writers that training never saw."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.matchers.matcher import Matcher
from edge_agent.release.calibration import Calibration, Curves, KindCalibration
from edge_agent.signatures.kinds import Kind
from trainer.corpus.writers import CorpusError, Split, Writer, by_corpus
from trainer.evaluation import tails
from trainer.evaluation.metrics import adversaries
from trainer.evaluation.tails import GENUINE_RATES, RATES, listed
from trainer.evaluation.trials import (
    Gaps,
    Trials,
    draw_trials,
    measure_gaps,
    richest_kind,
)

STRANGERS = 40  # for each writer
HURRIED_MARGIN = 0.85  # of the rate: the best pace on some writers does better still on others
FEW_WRITERS = 30
"""With forgeries of fewer people, their rate is set by a confidence bound."""


def calibration_gaps(matcher: Matcher, writers: Sequence[Writer]) -> dict[Kind, list[Gaps]]:
    """For each kind, the writers whose captures hold it."""
    return {
        kind: list(measure_gaps(matcher, able, kind, STRANGERS, paces=True))
        for kind in matcher.model.spec.frontend.KINDS
        if (able := _holding(writers, kind))
    }


def _holding(writers: Sequence[Writer], kind: Kind) -> list[Writer]:
    able = (writer for writer in writers if kind in richest_kind([writer]).ladder)
    return [w for members in by_corpus(able).values() if len(members) > 1 for w in members]


def calibrate(gaps: Mapping[Kind, Sequence[Gaps]]) -> Calibration:
    if not gaps:
        raise CorpusError("calibration needs at least 2 writers of one corpus")
    cards = [t for t in gaps.get(Kind.IMAGE, ()) if t.writer.split is Split.CARD]
    gaps = {
        kind: [t for t in own if t.writer.split is not Split.CARD] for kind, own in gaps.items()
    }
    everyone = max(gaps.values(), key=len)
    return Calibration(
        kinds={kind: _calibrate_kind(tables) for kind, tables in gaps.items()},
        writers=len(everyone),
        forgeries_measured=all(
            any(_has_real_forgeries(table.writer) for table in tables) for tables in gaps.values()
        ),
        cards=_calibrate_kind(cards) if cards else None,
    )


def _has_real_forgeries(writer: Writer) -> bool:
    return bool(writer.forged) and not writer.synthetic


def too_few(writers: Iterable[Writer]) -> bool:
    return len({(w.population, w.number) for w in writers if _has_real_forgeries(w)}) < FEW_WRITERS


def _calibrate_kind(gaps: Sequence[Gaps]) -> KindCalibration:
    by_references, populations = [], len({table.writer.population for table in gaps})
    for count in range(1, MAX_REFERENCES + 1):
        apart = draw_trials(gaps, count)
        if 2 * len(apart) >= len(gaps) and len({t.writer.population for t in apart}) == populations:
            by_references.append(_curves(apart))
        # Too few writers have this many references from one sitting, so draw from all their days.
        # That flatters genuine queries, and measures no strangers: it may only tighten the curve
        # for forgeries, and the rest is carried over from the last count.
        elif 2 * len(mixed := draw_trials(gaps, count, mixed=True)) >= len(gaps):
            last = by_references[-1]
            forgeries = np.minimum(last.forgeries, _forgery_curve(mixed))
            by_references.append(
                Curves(listed(forgeries), last.strangers, last.genuine, last.midpoint, last.slope)
            )
    own = np.concatenate([t.genuine[np.triu_indices(len(t.genuine), 1)] for t in gaps])
    strangers = np.concatenate([table.strangers.ravel() for table in gaps])
    return KindCalibration(
        by_references,
        copy_gap=round(0.5 * float(np.quantile(own, 0.001)), 5),
        stranger_gap=round(float(np.quantile(strangers, 0.05)), 5),
    )


def _curves(trials: Sequence[Trials]) -> Curves:
    genuine, others = np.concatenate([t.genuine for t in trials]), adversaries(trials)
    if not len(others):
        raise CorpusError("calibration needs at least 2 writers of one corpus")
    midpoint, slope = tails.score_scale(genuine, others)
    return Curves(
        forgeries=listed(np.minimum(_forgery_curve(trials), _needed(trials))),
        strangers=listed(_strictest([t.strangers for t in group] for group in _groups(trials))),
        genuine=listed(
            -_strictest(([-t.genuine for t in group] for group in _groups(trials)), GENUINE_RATES)
        ),
        midpoint=midpoint,
        slope=slope,
    )


def _forgery_curve(trials: Sequence[Trials]) -> Floats:
    """It holds in each corpus, for its forgers as recorded and at every other pace."""
    real = [t for t in trials if _has_real_forgeries(t.writer)]
    if not real:
        return tails.cautious(np.concatenate([t.genuine for t in trials]))
    forgers: dict[str | None, list[Trials]] = defaultdict(list, {None: real})
    for t in real:
        for pace, distances in t.hurried.items():
            forgers[pace].append(replace(t, forged=distances))
    corpora = {(t.writer.population, t.writer.corpus) for t in real}
    curves = [
        _strictest(
            (
                [t.forged for t in own if (t.writer.population, t.writer.corpus) == corpus]
                for corpus in corpora
            ),
            RATES * HURRIED_MARGIN if pace else RATES,
        )
        for pace, own in forgers.items()
    ]
    # Cards come from one corpus at best, so no stricter one covers for its luck.
    if too_few(t.writer for t in real) or real[0].writer.split is Split.CARD:
        curves += map(_bounded, forgers.values())
    curve: Floats = np.min(curves, axis=0)
    return curve


def _bounded(trials: Sequence[Trials]) -> Floats:
    by_person = defaultdict(list)
    for t in trials:
        by_person[t.writer.population, t.writer.number].append(t.forged)
    return tails.bounded([np.concatenate(own) for own in by_person.values()])


def _needed(trials: Sequence[Trials]) -> Floats:
    own = (np.concatenate([t.genuine for t in group]) for group in _groups(trials))
    needed: Floats = np.max([tails.needed(values) for values in own], axis=0)
    return needed


def _groups(trials: Sequence[Trials]) -> list[list[Trials]]:
    groups = defaultdict(list)
    for t in trials:
        groups[t.writer.population].append(t)
    return list(groups.values())


def _strictest(populations: Iterable[Sequence[Floats]], rates: Floats = RATES) -> Floats:
    """A rate holds in each population, so that one with poor forgers cannot dilute another."""
    joined = (np.concatenate(parts) for parts in populations if parts)
    strictest: Floats = np.min(
        [tails.lower_quantiles(values, rates) for values in joined if len(values)], axis=0
    )
    return strictest
