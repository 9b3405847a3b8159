"""Surveys: tills measure a model on their drills, and the hub gates and calibrates on that."""

import dataclasses
import hashlib
import math
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from broker.protocol.messages import Outcome
from broker.protocol.transfer import digest_of
from broker.protocol.updates import new_round_key
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.release.calibration import Calibration, Policy
from edge_agent.release.file import Release, parse_release
from edge_agent.signatures.kinds import Kind
from trainer.coordinator import rollout, thresholds
from trainer.coordinator.field import Field, Rates, credible, enough_of
from trainer.coordinator.field_gate import changes, same_signatures
from trainer.coordinator.gate import (
    GATE_REFERENCES,
    MAX_SETBACK,
    OVERALL,
    Candidate,
    Errors,
    Variant,
    objection_to_rises,
)
from trainer.coordinator.ledger import Ledger, OpenRound, ReleaseEntry, Summary, Surveyed
from trainer.coordinator.settings import Settings

CANDIDATE = 0
"""In the place of a release's number: the model that waits for the gate."""
REST = ""
"""The population of the tills that are in no named one."""
FIELD = "field"
"""The basis of errors that no volunteers measured."""
PANEL = 200
"""The most tills that a survey asks, from each population."""
AGAIN_SECONDS = 6 * 3600
GROWTH = 1.2
"""A release is surveyed sooner when this many times as many tills can answer."""
COVERAGE = 0.8
WORTH_A_RELEASE = 0.02
"""In the share of genuine signatures accepted."""


@lru_cache(maxsize=4)
def key_of(release: Release) -> str:
    """Reports are about distances, so they hold for every calibration of a model."""
    return digest_of(release.model.to_bytes())


def members_of(named: dict[str, str]) -> dict[str, list[str]]:
    members = defaultdict(list)
    for till, name in sorted(named.items()):
        members[name].append(till)
    return dict(members)


@dataclass(frozen=True)
class Populations:
    """The reports on one model: all of them, and those of each population."""

    everyone: Field
    fields: dict[str, Field]
    members: dict[str, list[str]]
    """Of the named ones."""
    kinds: tuple[Kind, ...]

    @classmethod
    def of(cls, ledger: Ledger, release: Release) -> "Populations":
        key = key_of(release)
        last, named = ledger.surveyed(key), ledger.populations()
        fleet, least = (last.fleet, last.least_tills) if last else (0, None)
        everyone = Field(credible(ledger.reports(key)), least or enough_of(fleet))
        members = members_of(named)
        fields = {
            n: everyone.among(own, least or enough_of(len(own))) for n, own in members.items()
        }
        rest = everyone.reports.keys() - named.keys(), least or enough_of(fleet - len(named))
        fields[REST] = everyone.among(*rest) if named else everyone
        return cls(everyone, fields, members, release.model.spec.frontend.KINDS)

    def fitted(self, start: Calibration, same_model: bool) -> dict[str, Calibration] | None:
        """One with too little evidence of its own has the whole fleet's, tightened by its own."""
        if not (shared := thresholds.fitted(start, self.everyone, self.kinds, same_model)):
            return None
        if not self.members:
            return {REST: shared}
        return {
            name: thresholds.fitted(shared, own, self.kinds) or shared
            for name, own in self.fields.items()
        }

    def tightened(self, held: dict[str, Calibration]) -> dict[str, Calibration]:
        tight = {name: thresholds.tightened(held[name], own) for name, own in self.fields.items()}
        for name, own in self.fields.items():
            if own is not self.everyone and not own.is_strong(held[name].richest):
                tight[name] = thresholds.tightened(tight[name], self.everyone)
        return tight

    def eased(self, held: dict[str, Calibration]) -> dict[str, Calibration]:
        """A population keeps what it has unless the evidence is strong, and it has been heard."""
        if not (self.everyone.is_strong(self.kinds[0]) and (new := self.fitted(held[REST], True))):
            return held
        return {name: new[name] if own.reports else held[name] for name, own in self.fields.items()}

    def candidate(
        self, release: Release, calibrations: dict[str, Calibration], errors: Errors
    ) -> Candidate:
        files = {
            name: dataclasses.replace(release, manifest=replace(release.manifest, calibration=its))
            for name, its in calibrations.items()
        }
        variants = (Variant(n, own, files[n].to_bytes()) for n, own in self.members.items())
        return Candidate(files[REST].to_bytes(), files[REST].name, errors, tuple(variants))

    @property
    def errors(self) -> Errors:
        errors = {kind.value: error for kind, error in self.everyone.errors(self.kinds).items()}
        return {OVERALL: float(np.mean(list(errors.values()))), **errors} if errors else {}


def measured(ledger: Ledger, policy: Policy | None = None) -> dict[str, list[Rates]]:
    """For each population, the rates of the fleet's release in the drills."""
    if not ledger.releases():
        return {}
    release = ledger.release(number := rollout.targets(ledger)[0].number)
    held, policy = _calibrations(ledger, number), policy or release.manifest.policy
    fields = Populations.of(ledger, release).fields
    return {name: own.rates(held.get(name, held[REST]), policy) for name, own in fields.items()}


def _calibrations(ledger: Ledger, number: int) -> dict[str, Calibration]:
    files = {v.population: parse_release(v.release) for v in ledger.variants(number)}
    return {n: r.manifest.calibration for n, r in (files | {REST: ledger.release(number)}).items()}


class Schedule:
    """Which survey is due. It reads the ledger once, so that it can be asked often."""

    def __init__(self, ledger: Ledger):
        self.has_candidate = ledger.candidate() is not None
        self._named, self._last = ledger.populations(), {}
        for number in dict.fromkeys(entry.number for entry in rollout.targets(ledger)):
            if (release := ledger.release(number)).model.spec.network.verifies:
                self._last[number] = ledger.surveyed(key_of(release))

    def panel(self, able: Sequence[str]) -> list[str]:
        """The same tills each time, as far as they are there, so that their reports compare."""
        seats, panel = Counter[str](), []
        for till in sorted(able, key=lambda till: hashlib.sha256(till.encode()).digest()):
            seats[name := self._named.get(till, REST)] += 1
            panel += [till] * (seats[name] <= PANEL)
        return panel

    def due(self, panel: Sequence[str]) -> int | None:
        if self.has_candidate:
            return CANDIDATE
        for number, last in self._last.items() if panel else ():
            if (
                last is None
                or abs(time.time() - last.at) > AGAIN_SECONDS
                or len(panel) >= GROWTH * last.invited
                or last.populations != self._named
            ):
                return number
        return None


def begin(
    ledger: Ledger, number: int, subject: int, panel: list[str], settings: Settings, fleet: int
) -> OpenRound:
    round = OpenRound(
        secrets.token_hex(8), number, new_round_key(), panel, settings, subject, fleet
    )
    ledger.begin_round(round)
    return round


def subject_of(ledger: Ledger, round: OpenRound) -> Release:
    if round.survey:
        return ledger.release(round.survey)
    candidate = ledger.candidate()
    assert candidate
    return parse_release(candidate.release)


def conclude(ledger: Ledger, round: OpenRound, basis: str) -> None:
    """The reports are kept first. Fitting takes seconds, and holds no lock meanwhile."""
    with ledger.transaction():
        if ledger.open_round() != round:
            return
        subject, outcomes = subject_of(ledger, round), ledger.outcomes()
        key = key_of(subject)
        named, least = ledger.populations(), round.settings.least_tills
        ledger.keep_reports(
            key, Surveyed(time.time(), len(round.invited), named, round.fleet, least)
        )
    with ledger.snapshot():
        if ledger.open_round() != round:
            return
        targets, found = rollout.targets(ledger), Populations.of(ledger, subject)
        act = _review(ledger, found, key, basis) if round.survey else _judge(ledger, found, basis)
    with ledger.transaction():
        # After a promotion meanwhile, the round stays open and is concluded again.
        if ledger.open_round() != round or rollout.targets(ledger) != targets:
            return
        summary = replace(round.summary(outcomes, ""), errors=found.errors or None)
        ledger.end_round(act(replace(summary, completed=Outcome.ACCEPTED in outcomes.values())))
        ledger.keep_reports_on({key_of(ledger.release(e.number)) for e in rollout.targets(ledger)})
    ledger.flush_deletions()


Action = Callable[[Summary], Summary]
"""Writes to the ledger what a survey has led to."""


def _judge(ledger: Ledger, found: Populations, basis: str) -> Action:
    waiting, bar = ledger.candidate(), ledger.release(rollout.targets(ledger)[1].number)
    assert waiting
    before, release = Populations.of(ledger, bar), parse_release(waiting.release)
    paired = same_signatures(before.everyone, found.everyone)
    rises = changes(*(p.everyone.among(paired, p.everyone.enough) for p in (before, found)))
    # With fewer reports than the last release had, what those tightened would be loose again.
    covered = all(
        len(own.reports.keys() & paired) >= min(own.enough, math.ceil(COVERAGE * len(own.reports)))
        for own in before.fields.values()
    )
    why, candidate = objection_to_rises(rises), None
    volunteers_passed = bool(waiting.errors)
    passed = not why and covered and (rises or volunteers_passed)
    if passed and (calibrations := found.fitted(release.manifest.calibration, volunteers_passed)):
        candidate = found.candidate(release, calibrations, waiting.errors or found.errors)

    def act(summary: Summary) -> Summary:
        ledger.set_candidate(None)
        if candidate:
            number = rollout.release(ledger, candidate, f"survey {summary.number}", basis)
            return replace(summary, note=f"release {number}", release=number)
        if not why:
            # Drills have changed since the release's survey, or tills were away: do it again.
            if last := ledger.surveyed(key_of(bar)):
                ledger.set_surveyed(key_of(bar), replace(last, at=0.0))
            few = f"only {len(paired)} tills measured both it and the newest release"
            return replace(summary, note=f"not released: {few}")
        if setback := rises[OVERALL] > MAX_SETBACK:
            ledger.set_progress(None, {})
        back = "; training goes back to the newest release" * setback
        return replace(summary, note=f"not released: {why}{back}")

    return act


def _review(ledger: Ledger, found: Populations, key: str, basis: str) -> Action:
    """Tighten the releases of this model at once if need be, and then loosen what is too strict."""
    stable, newest = rollout.targets(ledger)
    live = [stable] if stable == newest else [stable, newest]
    entries = [entry for entry in live if key_of(ledger.release(entry.number)) == key]
    tighter, better = {}, None
    for entry in entries:
        release, errors = ledger.release(entry.number), entry.errors
        errors = found.errors if basis == FIELD else errors
        held, policy = _inherited(ledger, entry, found), release.manifest.policy
        tight = found.tightened(held)
        if any(_mends(*pair, policy) for pair in _pairs(found, held, tight, policy)):
            tighter[entry.number], held = found.candidate(release, tight, errors), tight
        if stable == newest:
            eased, variants = found.eased(held), ledger.variants(entry.number)
            regrouped = {variant.population: variant.tills for variant in variants} != found.members
            if regrouped or any(_gains(*pair) for pair in _pairs(found, held, eased, policy)):
                better = found.candidate(release, eased, errors)

    def act(summary: Summary) -> Summary:
        notes, number = [], None
        for entry in entries if basis == FIELD else ():
            ledger.set_errors(entry.number, found.errors, basis)
        if tighter:
            number = rollout.tighten(ledger, tighter)
            notes.append(f"too many impostors were accepted: tightened, as release {number}")
        if better:
            origin = f"survey {summary.number}"
            number = rollout.release(ledger, better, origin, newest.basis or basis)
            notes.append(f"thresholds from the field, as release {number}")
        return replace(summary, note="; ".join(notes) or "the thresholds stand", release=number)

    return act


def _inherited(ledger: Ledger, entry: ReleaseEntry, found: Populations) -> dict[str, Calibration]:
    """A population that was named since has had the rest's thresholds."""
    held = _calibrations(ledger, entry.number)
    return {name: held.get(name, held[REST]) for name in found.fields}


def _pairs(
    found: Populations, old: dict[str, Calibration], new: dict[str, Calibration], policy: Policy
) -> Iterator[tuple[Rates, Rates]]:
    for name, own in found.fields.items():
        for count in (*GATE_REFERENCES, MAX_REFERENCES):
            rates = (own.rates(calibration[name], policy, count) for calibration in (old, new))
            yield from zip(*rates, strict=False)


def _mends(old: Rates, new: Rates, policy: Policy) -> bool:
    strangers = old.strangers_accepted or 0, new.strangers_accepted or 0
    return old.forgeries_accepted > max(policy.forgeries_accepted, new.forgeries_accepted) or (
        strangers[0] > max(policy.strangers_accepted, strangers[1])
    )


def _gains(old: Rates, new: Rates) -> bool:
    gains = new.genuine_accepted - old.genuine_accepted, old.genuine_rejected - new.genuine_rejected
    return max(gains) >= WORTH_A_RELEASE
