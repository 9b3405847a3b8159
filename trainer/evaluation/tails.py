"""From samples of distances to the distance at each error rate. Arrays in, arrays out."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.release import calibration
from trainer.evaluation.metrics import equal_error, rate_bound
from trainer.evaluation.trials import DRAWS

RATES = np.array(calibration.RATES)
# Wrong rejections come from a few erratic writers, whom a small sample often misses.
GENUINE_RATES = RATES / 2
_ENOUGH = np.maximum(1 - 0.05 * np.sqrt(0.05 / RATES), 0.05)  # 95% accepted, at a rate of 5%
_TAIL = 0.1  # the share of the data that a tail is fitted on


def lower_quantiles(values: Floats, rates: Floats = RATES) -> Floats:
    """The value below which each of `rates` falls. Rates too rare to count are extrapolated."""
    countable = min(_TAIL, 2 * DRAWS / len(values))  # every query is there once in each draw
    counted = np.quantile(values, np.maximum(rates, countable))
    curve: Floats = counted - _beyond(values, countable, rates)
    return curve


def bounded(people: Sequence[Floats]) -> Floats:
    """For each rate, the widest distance whose confidence bound keeps to it."""
    values = np.concatenate(people)
    distances = np.quantile(values, np.linspace(0, 1, 401))
    closer = np.array([np.sort(own).searchsorted(distances) for own in people])
    bound = np.maximum.accumulate(rate_bound(closer, np.array([len(own) for own in people])))
    curve: Floats = np.interp(RATES, bound, distances) - _beyond(values, bound[0], RATES)
    return curve


def needed(genuine: Floats) -> Floats:
    """Poor forgers must not widen `accept` past what genuine signatures need: others do better."""
    curve: Floats = np.quantile(genuine, _ENOUGH)
    return curve


def cautious(genuine: Floats) -> Floats:
    """With no forgeries to go by: only the closest genuine signatures, half at a rate of 5%."""
    curve: Floats = np.quantile(genuine, np.minimum(10 * RATES, 0.8))
    return curve


def score_scale(genuine: Floats, others: Floats) -> tuple[float, float]:
    """The midpoint and the slope of `Curves`."""
    slope = (others.mean() - genuine.mean()) / max((genuine.var() + others.var()) / 2, 1e-6)
    return round(equal_error(genuine, others)[1], 4), round(max(float(slope), 1.0), 4)


def listed(curve: Iterable[float]) -> list[float]:
    return [round(float(value), 4) for value in curve]


def _beyond(values: Floats, rarest: float, rates: Floats) -> Floats:
    """How far below the value for the `rarest` rate each rarer one lies, in an exponential tail."""
    edge = np.quantile(values, _TAIL)
    beyond: Floats = (edge - values[values <= edge]).mean() * np.log(np.maximum(rarest / rates, 1))
    return beyond
