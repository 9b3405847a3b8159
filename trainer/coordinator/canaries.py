"""Judge a release by its canaries' counts against the other tills', and find odd tills. No I/O.

Shops differ, so each till is measured against its own usual rate. Any few tills may lie, so the
highest and the lowest are left out, and none counts for more than the median till.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from statistics import median, median_low
from typing import NamedTuple

from msgspec import Struct

from broker.protocol.operations import Counts

LEAST_CANARIES = 5
LEAST_VERDICTS = 20
"""A till with fewer has no say."""
FLOOR = 0.01
"""Added to every rate, so that a rise from 1 in 1,000 to 2 is no doubling."""
PRIOR = 100
"""The fleet's rate counts as this many verdicts in a till's usual one."""
SAFE, HARMFUL = 1.5, 1.2
"""Promotion needs confidence that a rate has risen less than the first number of times, and a
rollback that it has risen more than the second."""
SURE = 2.5  # standard errors

ByTill = Mapping[str, Counts]
Measure = Callable[[Counts], int]

_REVIEWS: dict[str, Measure] = {"reviews": lambda its: its.reviewed}
# Rejections alone are so few that a trial would take weeks to be sure of them.
ON_TRIAL = _REVIEWS | {"reviews and rejections": lambda its: its.reviewed + its.rejected}
ODD = _REVIEWS | {"rejections": lambda its: its.rejected, "fraud": lambda its: its.forged}


def wanted(tills: int, share: float) -> int:
    """Enough canaries to outvote two liars, but no more than half of a small fleet."""
    return max(math.ceil(round(share * tills, 6)), min(LEAST_CANARIES, math.ceil(tills / 2)))


def doubted(tills: int) -> int:
    """How many of them may lie without deciding anything."""
    return max(min(max(tills // 5, 2), (tills - 1) // 2), 0)


class Ruling(StrEnum):
    WAIT = "wait"
    PROMOTE = "promote"
    ROLL_BACK = "roll back"


class Change(Struct, frozen=True):
    """How many times the other tills' rate the canaries have, with its confidence bounds."""

    measure: str
    times: float
    low: float
    high: float


class Finding(Struct, frozen=True):
    ruling: Ruling
    why: str
    changes: list[Change] = []


@dataclass(frozen=True)
class Evidence:
    canaries: Collection[str]
    others: Collection[str]
    before: ByTill
    during: ByTill
    """Each canary's on the new release, and each other till's on the fleet's."""
    refusing: int = 0
    """Canaries whose own test the release has failed."""


def judge(evidence: Evidence) -> Finding:
    total = len(evidence.canaries)
    if not total:
        return Finding(Ruling.WAIT, "no till sends counts, so none can be a canary")
    if evidence.refusing > doubted(total):
        return Finding(Ruling.ROLL_BACK, f"{evidence.refusing} of {total} canaries refused it")
    if why := _more_fraud(evidence):
        return Finding(Ruling.ROLL_BACK, why)
    if not (voters := _voters(evidence.canaries, evidence.during)):
        active = len(busy(evidence.canaries, evidence.during))
        why = f"{active} of {total} canaries have made {LEAST_VERDICTS} verdicts with it"
        return Finding(Ruling.WAIT, f"{why}, and most must")
    changes = [change for name in ON_TRIAL if (change := _change(name, voters, evidence))]
    if not changes:
        return Finding(Ruling.WAIT, "the other tills have made too few verdicts to compare with")
    said = ", and ".join(f"{c.times:.1f} times the {c.measure}" for c in changes)
    if any(change.low > HARMFUL for change in changes):
        return Finding(Ruling.ROLL_BACK, f"the canaries had {said}", changes)
    if all(change.high < SAFE for change in changes):
        return Finding(Ruling.PROMOTE, f"the canaries had {said}", changes)
    return Finding(Ruling.WAIT, "it takes more verdicts to be sure either way", changes)


def busy(tills: Collection[str], counts: ByTill) -> ByTill:
    return {t: counts[t] for t in tills if t in counts and counts[t].verdicts >= LEAST_VERDICTS}


def _voters(tills: Collection[str], counts: ByTill) -> ByTill:
    """None unless they are most of `tills`: liars must not decide while the rest are silent."""
    active = busy(tills, counts)
    return active if 2 * len(active) > len(tills) else {}


class _Level(NamedTuple):
    """Some tills' rate, as a multiple of their usual one."""

    times: float
    events: float


def _change(measure: str, canaries: ByTill, evidence: Evidence) -> Change | None:
    count, fleet = ON_TRIAL[measure], [*evidence.canaries, *evidence.others]
    before = busy(fleet, evidence.before)
    if not (others := _voters(evidence.others, evidence.during)):
        others = _voters(fleet, before)
    else:
        fleet = list(evidence.others)
    if not others:
        return None
    typical = median(_rate(its, count) for its in (before or others).values()) + FLOOR

    def usual(till: str) -> float:
        own = before.get(till, Counts())
        return (count(own) + FLOOR * own.verdicts + PRIOR * typical) / (own.verdicts + PRIOR)

    def level(voters: ByTill, members: int, high: bool) -> _Level:
        """A till that is silent is taken to lie at the end that the bound must allow for."""
        rates = {till: _rate(its, count) + FLOOR for till, its in voters.items()}
        ordered = sorted(voters, key=lambda till: rates[till] / usual(till), reverse=not high)
        kept = ordered[doubted(members) : members - doubted(members)]
        most = median_low(its.verdicts for its in voters.values())
        weights = {till: min(voters[till].verdicts, most) for till in kept}
        events = sum(weight * rates[till] for till, weight in weights.items())
        return _Level(events / sum(w * usual(till) for till, w in weights.items()), events)

    def bound(high: bool) -> tuple[float, float]:
        new, old = (
            level(canaries, len(evidence.canaries), high),
            level(others, len(fleet), not high),
        )
        margin = SURE * math.sqrt(1 / new.events + 1 / old.events)
        return new.times / old.times, math.exp(margin)

    (least, below), (most, above) = bound(high=False), bound(high=True)
    return Change(measure, math.sqrt(least * most), least / below, most * above)


def _rate(counts: Counts, count: Measure) -> float:
    return min(count(counts) / counts.verdicts, 1)


def _more_fraud(evidence: Evidence) -> str | None:
    """Fraud is too rare for rates, so this counts the tills that have accepted any."""

    def hit(tills: Collection[str]) -> int:
        return sum(evidence.during.get(till, Counts()).forged_accepted > 0 for till in tills)

    canaries, others = evidence.canaries, evidence.others
    expected = len(canaries) * (hit(others) + 1) / (len(others) + 1)
    if hit(canaries) > 1 + expected + 3 * math.sqrt(expected):
        return (
            f"{hit(canaries)} of {len(canaries)} canaries accepted a forgery, "
            f"and {hit(others)} of {len(others)} other tills"
        )
    return None


class Oddity(Struct, frozen=True):
    measure: str
    rate: float
    typical: float


def standing_out(counts: ByTill) -> dict[str, list[Oddity]]:
    """Tills whose rate is surely twice the fleet's, or whose reviews are under a quarter of it."""
    active = busy(counts, counts)
    found: dict[str, list[Oddity]] = {}
    most = median_low(its.verdicts for its in active.values()) if active else 0
    for measure, count in ODD.items() if len(active) > 2 else ():
        # A median of rare events is zero, so this is a mean that leaves out the highest few.
        ordered = sorted(active.values(), key=partial(_rate, count=count))
        kept = ordered[: len(ordered) - max(len(ordered) // 20, 1)]
        weights = [min(its.verdicts, most) for its in kept]
        typical = sum(w * _rate(its, count) for w, its in zip(weights, kept, strict=True))
        typical /= sum(weights)
        for till, its in active.items():
            # The square root of a count has a standard error of a half.
            root, expected = math.sqrt(count(its)), typical * its.verdicts
            few = measure == "reviews" and root + 1.5 < math.sqrt(expected / 4)
            if few or root - 1.5 > math.sqrt(2 * expected):
                found.setdefault(till, []).append(Oddity(measure, _rate(its, count), typical))
    return found
