"""Made-up counts for a release on trial, and releases with chosen thresholds."""

import dataclasses

import numpy as np
from msgspec.structs import astuple, replace

from broker.protocol.operations import Counts
from edge_agent.release.calibration import RATES
from trainer.coordinator.canaries import Evidence, Ruling, judge, wanted

USUAL = 0.08


def drawn(rng, verdicts, reviews, rejections=0.02, fraud=0.0005):
    shares = [0, min(reviews, 0.9), rejections]
    accepted, reviewed, rejected = rng.multinomial(
        verdicts, [1 - sum(shares), *shares[1:]]
    ).tolist()
    forged, missed = int(rng.binomial(reviewed, 0.005)), int(rng.binomial(accepted, fraud))
    return Counts(accepted, reviewed, rejected, reviewed - forged, forged + missed, missed)


def added(one, other):
    return Counts(*map(sum, zip(astuple(one), astuple(other), strict=True)))


def trial(rng, tills, times, liars=0, lie=0.0, daily=100, days=14):
    """The ruling, and its day. Shops differ in trade and in reviews, and so do days.

    The first `liars` canaries claim a huge trade with the rate of reviews `lie`.
    """
    names = [f"till-{at}" for at in range(tills)]
    trade = dict(zip(names, daily * rng.lognormal(0, 0.5, tills), strict=True))
    usual = dict(zip(names, USUAL * rng.lognormal(0, 0.3, tills), strict=True))
    canaries = names[: wanted(tills, 0.1)]
    before = {name: drawn(rng, int(7 * trade[name]), usual[name]) for name in names}
    during = dict.fromkeys(names, Counts())
    for day in range(1, days + 1):
        mood = rng.lognormal(0, 0.1)
        for _ in range(looks := 4):
            for name in names:
                rate = usual[name] * mood * (times if name in canaries else 1)
                made = drawn(rng, rng.poisson(trade[name] / looks), rate)
                lying = name in canaries[:liars]
                during[name] = added(during[name], drawn(rng, 20_000, lie, 0, 0) if lying else made)
            ruling = judge(Evidence(canaries, names[len(canaries) :], before, during)).ruling
            if ruling is Ruling.ROLL_BACK:
                return ruling, day
        if ruling is Ruling.PROMOTE:
            return ruling, day
    return Ruling.WAIT, days


def shifted(release, by):
    """The same model, with `accept` wider by this distance."""

    def moved(curves):
        accept = curves.thresholds(release.manifest.policy).accept + by
        limit = (accept + 1e-4 * np.arange(len(RATES))).tolist()
        return replace(curves, forgeries=limit, strangers=limit)

    calibration = release.manifest.calibration
    kinds = {
        kind: replace(its, by_references=list(map(moved, its.by_references)))
        for kind, its in calibration.kinds.items()
    }
    manifest = replace(release.manifest, calibration=replace(calibration, kinds=kinds))
    return dataclasses.replace(release, manifest=manifest)
