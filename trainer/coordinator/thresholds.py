"""Thresholds from the field. Any evidence may tighten one, and only strong evidence sets one."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from edge_agent.arrays import Floats
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.release.calibration import Calibration, Curves, KindCalibration
from edge_agent.signatures.kinds import Kind
from trainer.coordinator.field import Evidence, Field, Pool, doubted
from trainer.evaluation import tails


def tightened(start: Calibration, field: Field) -> Calibration:
    """It accepts nothing that `start` did not."""
    return replace(
        start, kinds={k: _tightened_kind(k, its, field) for k, its in start.kinds.items()}
    )


def fitted(
    start: Calibration, field: Field, ladder: Sequence[Kind], same_model: bool = True
) -> Calibration | None:
    """The field's own thresholds where it is strong, and elsewhere those of `start`, tightened.

    `ladder` has the kinds of capture that the model can read, poorest first.
    Another model's thresholds are of no use. The result then has only the kinds with strong
    evidence, and is None if there are none.
    """
    kinds, writers = {}, []
    for kind in ladder:
        its = start.kinds.get(kind)
        if field.is_strong(kind) and (single := field.evidence(kind, 1)):
            kinds[kind] = _fitted_kind(kind, single, field, its or start.kinds[start.richest])
            writers.append(single.genuine.writers)
        elif its and same_model:
            kinds[kind] = _tightened_kind(kind, its, field)
        else:
            break
    if not kinds:
        return None
    return replace(
        start,
        kinds=kinds,
        writers=max(writers, default=start.writers),
        forgeries_measured=len(writers) == len(kinds) or start.forgeries_measured,
        cards=start.cards if same_model else None,
    )


def _tightened_kind(kind: Kind, start: KindCalibration, field: Field) -> KindCalibration:
    counts = range(1, MAX_REFERENCES + 1)
    curves = [_tightened(start.curves(count), field.evidence(kind, count)) for count in counts]
    return replace(start, by_references=curves)


def _fitted_kind(
    kind: Kind, single: Evidence, field: Field, start: KindCalibration
) -> KindCalibration:
    curves: list[Curves] = []
    for count in range(1, MAX_REFERENCES + 1):
        # Past the references of one sitting, drills measure only impostors.
        found = field.evidence(kind, count)
        curves.append(_fitted(found) if found and found.strong else _tightened(curves[-1], found))
    # With one reference, a distance is the logarithm of a gap.
    copy_gap = min(0.5 * math.exp(single.genuine.typical(0)), start.copy_gap)
    stranger_gap = math.exp(single.strangers.typical(0.05))
    return replace(
        start,
        by_references=curves,
        copy_gap=round(copy_gap, 5),
        stranger_gap=round(stranger_gap, 5),
    )


def _fitted(found: Evidence) -> Curves:
    genuine = found.genuine.values
    floor = np.minimum(tails.cautious(genuine), middle := found.genuine.typical(0.5))
    forgeries = [_heeding(pool, _bounded, floor) for pool in found.forged]
    strangers = _heeding(found.strangers, _counted, np.full_like(floor, middle))
    # A few tills could claim that genuine signatures lie anywhere, and then none would be rejected.
    furthest = -tails.lower_quantiles(-genuine, tails.GENUINE_RATES)
    sane = found.genuine.without_furthest(doubted(len(found.genuine))).values
    limit = np.maximum(
        -tails.lower_quantiles(-sane, tails.GENUINE_RATES), found.strangers.typical(0.5)
    )
    return Curves(
        tails.listed(np.min([*forgeries, tails.needed(genuine)], axis=0)),
        tails.listed(strangers),
        tails.listed(np.minimum(furthest, limit)),
        *tails.score_scale(sane, found.forged[0].values),
    )


def _tightened(prior: Curves, found: Evidence | None) -> Curves:
    if not found:
        return prior
    middle = found.genuine.typical(0.5) if found.strong else prior.genuine[-1]

    def lowered(curve: list[float], pool: Pool, read: Callable[[Pool], Floats]) -> list[float]:
        if not pool:
            return curve
        exceeded = np.array([pool.within(distance) for distance in curve]) > tails.RATES
        safe = _heeding(pool, read, np.full(len(curve), middle))
        kept = np.where(exceeded, np.minimum(safe, curve), curve)
        return tails.listed(np.minimum.accumulate(kept[::-1])[::-1])

    forgeries = prior.forgeries
    for pool in found.forged:
        forgeries = lowered(forgeries, pool, _bounded if found.suffices(pool) else _counted)
    strangers = lowered(prior.strangers, found.strangers, _counted)
    return replace(prior, forgeries=forgeries, strangers=strangers)


def _heeding(pool: Pool, read: Callable[[Pool], Floats], floor: Floats) -> Floats:
    """The pool's curve. A few tills alone cannot take it below `floor`, and so shut every shop."""
    curve = read(pool)
    if (curve >= floor).all():
        return curve
    rest = pool.without_closest(max(doubted(len(pool)), 1), floor[-1])
    heeded: Floats = np.maximum(curve, np.minimum(floor, read(rest)) if rest else floor)
    return heeded


def _bounded(pool: Pool) -> Floats:
    return tails.bounded(pool.people)


def _counted(pool: Pool) -> Floats:
    return tails.lower_quantiles(pool.values)
