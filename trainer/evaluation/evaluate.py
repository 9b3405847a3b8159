"""Score releases on writers that they never saw, by every protocol, beside plain DTW."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import Struct, structs
from tqdm import tqdm

from broker.support.parallel import mapped
from edge_agent.arrays import Floats
from edge_agent.guards.references import ADVISED_REFERENCES, MAX_REFERENCES, outsiders
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.calibration import Decision, Policy, Thresholds
from edge_agent.release.file import Manifest, Release
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Kind
from trainer.corpus.writers import Split, Writer, by_corpus, refuse_seen
from trainer.evaluation.attempts import Attempt, Pair, attempts_on, curves_for, worst_pairs
from trainer.evaluation.metrics import (
    Estimate,
    equal_error,
    most_references,
    per_writer_eer,
    pooled_eer,
    pooled_rate,
)
from trainer.evaluation.trials import (
    Gaps,
    Scorer,
    Trials,
    draw_trials,
    measure_gaps,
    richest_kind,
)

WORST_WRITERS = 5
QUERIES = ("genuine", "forged", "strangers")
_PROMISED = {
    "forgeries_accepted": ("forged", Decision.ACCEPT),
    "strangers_accepted": ("strangers", Decision.ACCEPT),
    "genuine_rejected": ("genuine", Decision.REJECT),
}


class Condition(Struct, frozen=True):
    corpus: str
    protocol: str
    kind: Kind
    references: int


class Promise(Struct, frozen=True):
    """One rate of the policy."""

    promised: float
    measured: Estimate
    missed: bool


class Hurried(Struct, frozen=True):
    """The skilled forgeries, as from a forger who minds the pace."""

    eer: float
    accepted: Estimate


class Result(Struct, frozen=True):
    """Rates are fractions. Those that the corpus cannot measure are None."""

    condition: Condition
    writers: int
    writers_with_too_few: int
    eer: Estimate | None
    """On skilled forgeries, with one threshold for all writers."""
    baseline_eer: Estimate | None
    per_writer_eer: float | None
    """With each threshold picked from the test labels: only for comparison with papers."""
    eer_by_fold: dict[int, float]
    strangers_eer: Estimate | None
    decisions: dict[str, dict[Decision, Estimate]]
    """At the policy's thresholds, for each of `QUERIES`."""
    hurried: dict[str, Hurried]
    promises: dict[str, Promise]
    """That of forgeries is measured on the pace at which most are accepted."""
    thresholds: list[Thresholds]
    """The release's, or each fold's."""
    failures_to_enrol: float
    worst_writers: dict[str, float]
    """Their mean of both error rates, at the threshold of `eer`."""


@dataclass(frozen=True)
class Scored:
    """A result, and the distances behind it."""

    result: Result
    distances: dict[str, Floats]
    """For each of `QUERIES`."""
    baseline: dict[str, Floats]
    attempts: list[Attempt]
    worst_pairs: list[Pair]


Tables = dict[tuple[str, Kind], list[Gaps]]


@dataclass(frozen=True)
class Measured:
    """One release on its test writers."""

    manifest: Manifest
    model: Tables
    baseline: Tables

    def at(self, rates: dict[str, float]) -> "Measured":
        """With these rates in the place of the release's own."""
        policy = structs.replace(self.manifest.policy, **rates)
        return replace(self, manifest=structs.replace(self.manifest, policy=policy))


def measure(
    release: Release,
    writers: Sequence[Writer],
    device: Device = Device.CPU,
    baseline: Scorer | None = None,
    allow_seen: bool = False,
    jobs: int = 1,
) -> Measured:
    """Every corpus on every kind that it holds, with strangers on the richest."""
    if not allow_seen:
        refuse_seen(writers, release.manifest.provenance.seen, "be evaluated as unseen")
    matcher = load_matcher(release.model, device)
    jobs = jobs if matcher.device is Device.CPU else 1  # CUDA does not survive a fork
    measured = Measured(release.manifest, {}, {})
    for corpus, everyone in by_corpus(writers).items():
        # Where a corpus marks references, its other writers are its training set.
        members = [w for w in everyone if w.split is not Split.FIRST_HALF] or everyone
        richest = release.manifest.calibration.usable(richest_kind(members))
        for kind in (
            k for k in reversed(richest.ladder) if k in release.manifest.calibration.kinds
        ):
            strangers = None if kind is richest else 0
            tables = measure_gaps(matcher, members, kind, strangers, jobs, paces=True)
            progress = tqdm(tables, f"{corpus}, {kind}", len(members), leave=False, disable=None)
            measured.model[corpus, kind] = list(progress)
            if baseline and kind in (richest, Kind.SHAPE) and kind is not Kind.IMAGE:
                measured.baseline[corpus, kind] = list(
                    measure_gaps(baseline, members, kind, 0, jobs)
                )
    return measured


def summarise(parts: Sequence[Measured], jobs: int = 1) -> list[Scored]:
    """Pool the parts, which are one release or the folds of a recipe."""
    tables: Tables = defaultdict(list)
    baselines: Tables = defaultdict(list)
    manifests: dict[Writer, Manifest] = {}
    for part in parts:
        for key, gaps in part.model.items():
            tables[key] += gaps
            baselines[key] += part.baseline.get(key, [])
            manifests |= {table.writer: part.manifest for table in gaps}
    cases: list[tuple[Condition, bool]] = []
    for (corpus, kind), gaps in tables.items():
        richest = all(condition.corpus != corpus for condition, _ in cases)
        for references, mixed in _draws(gaps, richest):
            protocol = "mixed" if mixed else gaps[0].writer.split
            cases.append((Condition(corpus, protocol, kind, references), mixed))
    scoring = partial(_scored, tables, baselines, manifests)
    return list(mapped(scoring, cases, jobs))


def _scored(
    tables: Tables,
    baselines: Tables,
    manifests: dict[Writer, Manifest],
    case: tuple[Condition, bool],
) -> Scored:
    condition, mixed = case
    key = condition.corpus, condition.kind
    trials, baseline = (
        draw_trials(t[key], condition.references, mixed) for t in (tables, baselines)
    )
    result = _result(condition, trials, baseline, manifests, len(tables[key]) - len(trials))
    ours, theirs = ({name: joined(t, name) for name in QUERIES} for t in (trials, baseline))
    gaps = {table.writer: table for table in tables[key]}
    tried = [
        pair
        for t in trials
        for pair in attempts_on(gaps[t.writer], t, condition.kind, manifests[t.writer])
    ]
    return Scored(result, ours, theirs, [pair.attempt for pair in tried], worst_pairs(tried))


def _draws(gaps: Sequence[Gaps], richest: bool) -> list[tuple[int, bool]]:
    """Each number of references, and whether they are mixed, which only the richest kind gets."""
    if gaps[0].writer.split in (Split.RANDOM, Split.CARD):
        counts = {most_references(gaps, n) for n in (MAX_REFERENCES, ADVISED_REFERENCES, 3, 1)}
        return [(count, False) for count in sorted(counts, reverse=True)]
    usual = most_references(gaps, ADVISED_REFERENCES)
    fewer = [(count, False) for count in (3, 1) if count < usual]
    return [(usual, False), *[(usual, True)] * (richest and usual > 1), *fewer]


def _result(
    condition: Condition,
    trials: list[Trials],
    baseline: list[Trials],
    manifests: dict[Writer, Manifest],
    too_few: int,
) -> Result:
    forged = [t for t in trials if len(t.forged)]
    queries = QUERIES[:2] if condition.protocol == "mixed" else QUERIES
    folds = {t.writer.fold: [u for u in forged if u.writer.fold == t.writer.fold] for t in forged}
    decisions = {
        name: _decisions(condition, trials, name, manifests)
        for name in queries
        if len(joined(trials, name))
    }
    hurried = _hurried(condition, forged, manifests)
    return Result(
        condition,
        writers=len(trials),
        writers_with_too_few=too_few,
        eer=_eer(trials, "forged"),
        baseline_eer=_eer(baseline, "forged"),
        per_writer_eer=per_writer_eer(forged) if forged else None,
        eer_by_fold={fold: _skilled(folds[fold])[0] for fold in sorted(folds)},
        strangers_eer=_eer(trials, "strangers") if "strangers" in queries else None,
        decisions=decisions,
        hurried=hurried,
        promises=_promises(decisions, hurried, next(iter(manifests.values())).policy),
        thresholds=list(dict.fromkeys(_thresholds(condition, t.writer, manifests) for t in trials)),
        failures_to_enrol=_failures_to_enrol(condition, trials, manifests),
        worst_writers=_worst_writers(forged) if forged else {},
    )


def joined(trials: Sequence[Trials], queries: str) -> Floats:
    return np.concatenate([np.empty(0), *(getattr(t, queries) for t in trials)])


def _skilled(trials: Sequence[Trials]) -> tuple[float, float]:
    return equal_error(joined(trials, "genuine"), joined(trials, "forged"))


def _eer(trials: Sequence[Trials], others: str) -> Estimate | None:
    if not len(joined(trials, others)):
        return None
    return pooled_eer([t.genuine for t in trials], [getattr(t, others) for t in trials])


def _thresholds(
    condition: Condition, writer: Writer, manifests: dict[Writer, Manifest]
) -> Thresholds:
    manifest = manifests[writer]
    curves = curves_for(writer, condition.kind, condition.references, manifest)
    return curves.thresholds(manifest.policy)


def _hurried(
    condition: Condition, trials: list[Trials], manifests: dict[Writer, Manifest]
) -> dict[str, Hurried]:
    found = {}
    for pace in dict.fromkeys(pace for t in trials for pace in t.hurried):
        own = [replace(t, forged=t.hurried[pace]) for t in trials if t.hurried]
        accepted = [t.forged <= _thresholds(condition, t.writer, manifests).accept for t in own]
        found[pace] = Hurried(_skilled(own)[0], pooled_rate(accepted))
    return found


def _promises(
    decisions: dict[str, dict[Decision, Estimate]], hurried: dict[str, Hurried], policy: Policy
) -> dict[str, Promise]:
    promises = {}
    for name, (queries, decision) in _PROMISED.items():
        if queries in decisions:
            rates = [decisions[queries][decision]]
            rates += [pace.accepted for pace in hurried.values() if queries == "forged"]
            promised, measured = getattr(policy, name), max(rates, key=lambda rate: rate.value)
            promises[name] = Promise(promised, measured, measured.value > promised)
    return promises


def _decisions(
    condition: Condition, trials: list[Trials], queries: str, manifests: dict[Writer, Manifest]
) -> dict[Decision, Estimate]:
    decided = []
    for t in trials:
        thresholds = _thresholds(condition, t.writer, manifests)
        decided.append(list(map(thresholds.decide, getattr(t, queries).tolist())))
    return {
        decision: pooled_rate([np.array([d is decision for d in own], bool) for own in decided])
        for decision in Decision
    }


def _failures_to_enrol(
    condition: Condition, trials: list[Trials], manifests: dict[Writer, Manifest]
) -> float:
    failures = 0
    for t in trials:
        limits = manifests[t.writer].calibration.kinds[condition.kind]
        failures += sum(bool(outsiders(condition.references, one, limits)) for one in t.enrolments)
    return failures / sum(len(t.enrolments) for t in trials)


def _worst_writers(trials: list[Trials]) -> dict[str, float]:
    threshold = _skilled(trials)[1]
    errors = {
        t.writer.name: float((t.genuine > threshold).mean() + (t.forged <= threshold).mean()) / 2
        for t in trials
    }
    return dict(sorted(errors.items(), key=lambda item: -item[1])[:WORST_WRITERS])
