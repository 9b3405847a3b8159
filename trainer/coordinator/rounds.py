"""Begin and conclude rounds. This knows the ledger and the volunteers, and nothing of MQTT."""

import dataclasses
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from broker.protocol.messages import Outcome
from broker.protocol.updates import new_round_key
from edge_agent.errors import ReleaseError
from edge_agent.learning.loading import load_learner
from edge_agent.release.file import Release
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model, parse_model
from trainer.coordinator import rollout, surveys
from trainer.coordinator.aggregation import aggregate
from trainer.coordinator.gate import MAX_SETBACK, OVERALL, Candidate, Errors, objection
from trainer.coordinator.ledger import Ledger, OpenRound, Summary
from trainer.coordinator.rollout import targets
from trainer.coordinator.settings import Settings
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.writers import CorpusError

CENTRAL_RATE = 0.2
"""The volunteers' share of the tills' learning rate. More would undo the tills' averaged step."""


@dataclass(frozen=True)
class Rounds:
    """With no `volunteers`, the tills' drills alone judge and calibrate."""

    volunteers: Volunteers | None
    settings: Settings
    gate: Callable[[Errors, Iterable[Errors]], str | None] = objection

    @property
    def basis(self) -> str:
        return self.volunteers.basis if self.volunteers else surveys.FIELD

    def prepare(self, ledger: Ledger, start: Release) -> None:
        """Make `start` release 1, unless the ledger has releases already."""
        if not (self.volunteers or start.model.spec.network.verifies):
            raise ReleaseError(f"drills cannot judge {start.name}; it needs volunteers in --corpus")
        if not ledger.releases():
            errors = self.volunteers.appraise(start.model).errors if self.volunteers else {}
            first = Candidate(start.to_bytes(), start.name, errors)
            ledger.add_release(first, "start", self.basis, promoted=True)
        self._measure_newest(ledger)

    def _follow_lineage(self, ledger: Ledger) -> None:
        """The operator may have published another model, or gone back to one."""
        if self.volunteers and self.volunteers.lineage != (lineage := ledger.fact("lineage", int)):
            self.volunteers.suit(ledger.release(targets(ledger)[1].number))
            self.volunteers.lineage = lineage

    def _measure_newest(self, ledger: Ledger) -> None:
        """The gate needs a release measured on today's basis. A rollback may leave none."""
        if self.volunteers and (newest := targets(ledger)[1]).basis != self.basis:
            model = ledger.release(newest.number).model
            ledger.set_errors(newest.number, self.volunteers.appraise(model).errors, self.basis)

    def model(self, ledger: Ledger) -> Model:
        """What the next round trains."""
        if held := ledger.progress()[0]:
            return parse_model(held)
        return ledger.release(targets(ledger)[1].number).model

    def begin(self, ledger: Ledger, number: int, ready: Sequence[str], done: int = 0) -> OpenRound:
        """`done` counts the rounds of training that were completed before."""
        size, last = (
            min(len(ready), self.settings.tills),
            (done + 1) % self.settings.survey_every == 0,
        )
        invited = self._rng(number).choice(sorted(ready), size, replace=False).tolist()
        key = new_round_key()
        round = OpenRound(
            secrets.token_hex(8), number, key, invited, self.settings, last_before_survey=last
        )
        ledger.begin_round(round)
        return round

    def conclude(self, ledger: Ledger, round: OpenRound) -> None:
        """Aggregate, train on the volunteers, and ask the gate. One transaction records it all."""
        if round.survey is not None:
            surveys.conclude(ledger, round, self.basis)
            return
        try:
            self._follow_lineage(ledger)
        except (CorpusError, ReleaseError) as error:
            with ledger.transaction():
                ledger.abandon_round(f"abandoned: the volunteers do not suit this model: {error}")
            return
        self._measure_newest(ledger)
        with ledger.snapshot():  # a rollback meanwhile must not take the updates away
            if ledger.open_round() != round:
                return
            settings, outcomes = round.settings, ledger.outcomes()
            accepted = sum(outcome is Outcome.ACCEPTED for outcome in outcomes.values())
            model, moments, candidate = self.model(ledger), ledger.progress()[1], None
            newest = ledger.release(targets(ledger)[1].number)
            to_survey = not self.volunteers or bool(ledger.reporters(surveys.key_of(newest)))
            if accepted >= settings.quorum:
                trained = (self.volunteers or load_learner(model, Device.CPU)).trained
                weights, moments = aggregate(
                    model.weights, ledger.updates, accepted, settings, moments, trained
                )
        note = f"abandoned: {accepted} usable updates, and the quorum is {settings.quorum}"
        summary, sound = round.summary(outcomes, note), False
        if accepted >= settings.quorum:
            summary = replace(summary, completed=True, noise=settings.noise, note="trained")
            try:
                model = self.train_centrally(model.with_weights(weights), settings, round.number)
                if round.last_before_survey or not to_survey:
                    candidate = self._appraise(model, newest)
                sound = True
            except ReleaseError as error:
                summary = replace(summary, note=f"not released: {error}")
        with ledger.transaction():
            if ledger.open_round() != round:  # rolled back meanwhile
                return
            if sound:
                ledger.set_progress(model.to_bytes(), moments)
            if candidate:
                summary = self._judge(ledger, candidate, summary, to_survey)
            ledger.end_round(summary)
        ledger.flush_deletions()

    def train_centrally(self, model: Model, settings: Settings, number: int) -> Model:
        if not (self.volunteers and settings.central_epochs):
            return model
        rate, epochs = CENTRAL_RATE * settings.training.learning_rate, settings.central_epochs
        training = replace(settings.training, epochs=epochs, learning_rate=rate, proximal=0.0)
        return self.volunteers.train(model, training, self._rng(number))

    def _appraise(self, model: Model, newest: Release) -> Candidate:
        """With no volunteers it has no errors, and thresholds that a survey must replace."""
        if self.volunteers:
            return self.volunteers.appraise(model)
        before = newest.manifest.provenance
        provenance = replace(before, corpora=sorted({*before.corpora, "federated"}))
        manifest = replace(newest.manifest, provenance=provenance)
        release = dataclasses.replace(newest, model=model, manifest=manifest)
        return Candidate(release.to_bytes(), release.name, {})

    def _judge(
        self, ledger: Ledger, candidate: Candidate, summary: Summary, to_survey: bool
    ) -> Summary:
        summary = replace(summary, errors=candidate.errors or None)
        bar = [e.errors for e in ledger.releases() if e.basis == self.basis and not e.withdrawn]
        if self.volunteers and (why := self.gate(candidate.errors, bar)):
            if not candidate.errors[OVERALL] <= bar[-1][OVERALL] + MAX_SETBACK:
                ledger.set_progress(None, {})
                why += "; training goes back to the newest release"
            return replace(summary, note=f"not released: {why}")
        if rollout.needs_trial(ledger):  # or no trial would outlast the interval between rounds
            return replace(summary, note="trained; the newest release is still on trial")
        if to_survey:
            ledger.set_candidate(candidate)
            return replace(summary, note="trained; the tills' drills are to judge it")
        number = rollout.release(ledger, candidate, summary.title, self.basis)
        return replace(summary, note=f"release {number}", release=number)

    def _rng(self, number: int) -> np.random.Generator:
        seed = self.settings.seed
        return np.random.default_rng(None if seed is None else [seed, number])
