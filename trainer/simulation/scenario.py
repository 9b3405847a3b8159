"""What `simulate` does: make a starting model, run the fleet, and measure it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from broker.protocol.messages import Training
from edge_agent.learning.loading import load_learner
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.calibration import Policy
from edge_agent.release.file import Manifest, Provenance, Release, load_release, starter_path
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model
from edge_agent.till.drills import ADVISED_WRITERS
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.volunteers import VALIDATION_SHARE, Volunteers
from trainer.corpus.synthetic import synthetic_writers
from trainer.corpus.writers import (
    FOLDS,
    Writer,
    by_corpus,
    hashes_of,
    hold_out,
    modality_of,
    refuse_seen,
)
from trainer.evaluation.calibrate import calibrate, calibration_gaps
from trainer.evaluation.metrics import headline_eer
from trainer.reports import pages
from trainer.simulation.fleet import AfterRound, simulate
from trainer.simulation.measuring import Measured, Tester
from trainer.simulation.roles import Roles

DRILL_ROUNDS = 20


class RoundResult(Struct, frozen=True):
    round: int
    updates: int
    note: str
    eer_trained: float
    """On the test writers, of the model that the round produced."""
    eer_released: float
    """On the test writers, of the model that tills verify with after the round."""


class Issued(Struct, frozen=True):
    number: int
    origin: str
    test: Measured


class Report(Struct, frozen=True):
    rounds_completed: int
    updates_received: int
    eer_before: float
    eer_after: float
    genuine_accepted_before: float | None
    genuine_accepted_after: float | None
    forgeries_accepted_before: float | None
    forgeries_accepted_after: float | None
    rounds: list[RoundResult]
    releases: list[Issued]

    def chart(self) -> str:
        series = {
            "as trained": [self.eer_before, *(result.eer_trained for result in self.rounds)],
            "as released": [self.eer_before, *(result.eer_released for result in self.rounds)],
        }
        return pages.chart(series, "round (equal error rate on test writers)")


def synthetic_fleet(agents: int, seed: int, drills: bool = False) -> list[Writer]:
    """A quarter of them are the test."""
    count = FOLDS * math.ceil(ADVISED_WRITERS * agents / (FOLDS - 1)) if drills else 4 * agents
    return synthetic_writers(max(24, count), seed, genuine=12, forged=8)


def first_release(
    volunteers: Sequence[Writer], epochs: int, seed: int, device: Device = Device.CPU
) -> Release:
    """The starter's network, with new weights trained on the volunteers alone."""
    rng = np.random.default_rng(seed)
    starter = load_release(starter_path(modality_of(volunteers))).model.with_augmentation(None)
    weights = {}
    for name, tensor in sorted(starter.weights.items()):
        spread = tensor[0].size ** -0.5 if tensor.ndim > 1 else 0.05
        weights[name] = (spread * rng.uniform(-1, 1, tensor.shape)).astype(tensor.dtype)
    training, validation = hold_out(volunteers, VALIDATION_SHARE, seed)
    if epochs:
        schedule = Training(epochs, learning_rate=2e-3, max_count=1_000_000)
        weights = load_learner(starter, device).fine_tune(weights, training, schedule, rng)
    model = starter.with_weights(weights)
    calibration = calibrate(calibration_gaps(load_matcher(model, device), validation))
    trained_on, calibrated_on = sorted(hashes_of(training)), sorted(hashes_of(validation))
    provenance = Provenance(
        list(by_corpus(training)), {"epochs": epochs}, trained_on, calibrated_on
    )
    return Release(model, Manifest(calibration, provenance, Policy()))


def run_scenario(
    roles: Roles,
    start: Release,
    settings: Settings,
    count: int,
    *,
    forgeries: bool = False,
    device: Device = Device.AUTO,
    embedded: bool = False,
    progress: Callable[[RoundResult], None] = lambda _: None,
) -> Report:
    """The test writers' error is only watched: it steers nothing.

    With no volunteers, the tills' writers are their staff, in drills.
    """
    refuse_seen(roles.test, start.manifest.provenance.seen, "test the simulation")
    results: list[RoundResult] = []

    def eer(model: Model) -> float:
        return headline_eer(load_matcher(model, device), roles.test)

    def watch(step: AfterRound) -> None:
        issued.extend(Issued(e.number, e.origin, tester.measure(its)) for e, its in step.issued)
        summary, released = step.summary, issued[-1].test.eer
        trained = released if summary.release else eer(step.trained)
        number = len(results) + 1
        results.append(RoundResult(number, summary.accepted, summary.note, trained, released))
        progress(results[-1])

    tester = Tester(roles.test, device)
    issued = [Issued(1, "start", tester.measure(start))]
    volunteers = Volunteers(start, roles.volunteers, device) if roles.volunteers else None
    rounds = Rounds(volunteers, settings)
    steps = simulate(
        start,
        rounds,
        roles.tills,
        count,
        forgeries=forgeries,
        drills=not volunteers,
        device=device,
        embedded=embedded,
        progress=watch,
    )
    completed, updates = sum(s.summary.completed for s in steps), sum(r.updates for r in results)
    before, after = issued[0].test, issued[-1].test
    return Report(
        completed,
        updates,
        before.eer,
        after.eer,
        before.genuine_accepted,
        after.genuine_accepted,
        before.forgeries_accepted,
        after.forgeries_accepted,
        results,
        issued,
    )
