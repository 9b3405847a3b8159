"""Begin and conclude rounds. This knows the ledger and the volunteers, and nothing of MQTT."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from broker.protocol.messages import Outcome
from broker.protocol.updates import new_round_key
from edge_agent.errors import ReleaseError
from edge_agent.release.file import Release
from edge_agent.release.spec import Model, parse_model
from trainer.coordinator.aggregation import aggregate
from trainer.coordinator.gate import OVERALL, Candidate, Errors, objection
from trainer.coordinator.ledger import Ledger, OpenRound, Summary
from trainer.coordinator.rollout import targets
from trainer.coordinator.settings import Settings
from trainer.coordinator.volunteers import Volunteers

MAX_SETBACK = 0.05
"""A model whose error is this far above the newest release's is not trained further."""
CENTRAL_RATE = 0.2
"""The volunteers' share of the tills' learning rate. More would undo the tills' averaged step."""


@dataclass(frozen=True)
class Rounds:
    volunteers: Volunteers
    settings: Settings
    gate: Callable[[Errors, Iterable[Errors]], str | None] = objection

    def prepare(self, ledger: Ledger, start: Release) -> None:
        """Make `start` release 1, unless the ledger has releases already."""
        if not ledger.releases():
            errors = self.volunteers.appraise(start.model).errors
            first = Candidate(start.to_bytes(), start.name, errors)
            ledger.add_release(first, "start", self.volunteers.basis, promoted=True)
        self._measure_newest(ledger)

    def _measure_newest(self, ledger: Ledger) -> None:
        """The gate needs a release measured on today's basis. A rollback may leave none."""
        basis, newest = self.volunteers.basis, targets(ledger)[1]
        if newest.basis != basis:
            model = ledger.release(newest.number).model
            ledger.set_errors(newest.number, self.volunteers.appraise(model).errors, basis)

    def model(self, ledger: Ledger) -> Model:
        """What the next round trains."""
        if held := ledger.progress()[0]:
            return parse_model(held)
        return ledger.release(targets(ledger)[1].number).model

    def begin(self, ledger: Ledger, number: int, ready: Sequence[str]) -> OpenRound:
        size = min(len(ready), self.settings.tills)
        invited = self._rng(number).choice(sorted(ready), size, replace=False).tolist()
        round = OpenRound(secrets.token_hex(8), number, new_round_key(), invited, self.settings)
        ledger.begin_round(round)
        return round

    def conclude(self, ledger: Ledger, round: OpenRound) -> None:
        """Aggregate, train on the volunteers, and ask the gate. One transaction records it all."""
        self._measure_newest(ledger)
        with ledger.snapshot():  # a rollback meanwhile must not take the updates away
            if ledger.open_round() != round:
                return
            settings, outcomes = round.settings, ledger.outcomes()
            accepted = sum(outcome is Outcome.ACCEPTED for outcome in outcomes.values())
            model, moments, candidate = self.model(ledger), ledger.progress()[1], None
            if accepted >= settings.quorum:
                trained = self.volunteers.trained
                weights, moments = aggregate(
                    model.weights, ledger.updates, accepted, settings, moments, trained
                )
        note = f"abandoned: {accepted} usable updates, and the quorum is {settings.quorum}"
        summary = round.summary(outcomes, note)
        if accepted >= settings.quorum:
            model = model.with_weights(weights)
            summary = replace(summary, completed=True, noise=settings.noise)
            try:
                model = self.train_centrally(model, settings, round.number)
                candidate = self.volunteers.appraise(model)
            except ReleaseError as error:
                summary = replace(summary, note=f"not released: {error}")
        with ledger.transaction():
            if ledger.open_round() != round:  # rolled back meanwhile
                return
            if candidate:
                ledger.set_progress(model.to_bytes(), moments)
                summary = self._judge(ledger, candidate, summary)
            ledger.end_round(summary)
        ledger.flush_deletions()

    def train_centrally(self, model: Model, settings: Settings, number: int) -> Model:
        if not settings.central_epochs:
            return model
        rate, epochs = CENTRAL_RATE * settings.training.learning_rate, settings.central_epochs
        training = replace(settings.training, epochs=epochs, learning_rate=rate, proximal=0.0)
        return self.volunteers.train(model, training, self._rng(number))

    def _judge(self, ledger: Ledger, candidate: Candidate, summary: Summary) -> Summary:
        basis, summary = self.volunteers.basis, replace(summary, errors=candidate.errors)
        bar = [e.errors for e in ledger.releases() if e.basis == basis and not e.withdrawn]
        if why := self.gate(candidate.errors, bar):
            if not candidate.errors[OVERALL] <= bar[-1][OVERALL] + MAX_SETBACK:
                ledger.set_progress(None, {})
                why += "; training goes back to the newest release"
            return replace(summary, note=f"not released: {why}")
        number = ledger.add_release(
            candidate, f"round {summary.number}", basis, not ledger.canaries()
        )
        return replace(summary, note=f"release {number}", release=number)

    def _rng(self, number: int) -> np.random.Generator:
        seed = self.settings.seed
        return np.random.default_rng(None if seed is None else [seed, number])
