"""What the hub does about its surveys, on a ledger with made-up reports."""

import json
from contextlib import closing

import numpy as np
import pytest

from broker.protocol.messages import Outcome
from broker.protocol.reports import BINS, Cell, Histogram, Report
from broker.protocol.updates import encode_update
from edge_agent.release.file import parse_release
from tests.helpers.reports import report, share_within
from tests.helpers.rig import Prepared, few_volunteers
from tests.helpers.support import run
from trainer.coordinator import rollout, surveys
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.surveys import CANDIDATE, Schedule
from trainer.coordinator.volunteers import Volunteers

TILLS = [f"till-{number}" for number in range(5)]
SHAPE = ["shape"]


class Hub:
    def __init__(self, ledger, start):
        self.ledger, self.start = ledger, start
        self.rounds = Rounds(None, Settings(quorum=1, central_epochs=0))
        self.rounds.prepare(ledger, start)
        self.limit = self.accept(1)

    def report(self, forged, **more):
        """With its distances measured from the starter's threshold."""
        middles = {"genuine": forged - 0.4, "forged": forged, "strangers": forged + 0.6}
        return report(SHAPE, **{n: [self.limit + at] for n, at in middles.items()} | more)

    def _answer(self, round, answers):
        for till, answer in answers.items():
            self.ledger.record_answer(till, Outcome.ACCEPTED, answer)
        self.rounds.conclude(self.ledger, round)
        return list(self.ledger.history())[-1].note

    @property
    def _next(self):
        return len(list(self.ledger.history())) + 1

    def survey(self, subject, answers):
        answers = answers if isinstance(answers, dict) else dict.fromkeys(TILLS, answers)
        settings = self.rounds.settings
        return self._answer(
            surveys.begin(self.ledger, self._next, subject, list(answers), settings, 10), answers
        )

    def train(self):
        update = Prepared().train(self.start.model, None, None).update
        return self._answer(
            self.rounds.begin(self.ledger, self._next, ["a"]), {"a": encode_update(update)}
        )

    def accept(self, number, population=None):
        files = {variant.population: variant.release for variant in self.ledger.variants(number)}
        manifest = parse_release(
            files[population] if population else self.ledger.release_data(number)
        ).manifest
        return manifest.calibration.kinds["shape"].curves(5).thresholds(manifest.policy).accept

    def targets(self):
        return tuple(entry.number for entry in rollout.targets(self.ledger))


@pytest.fixture
def hub(tmp_path, starter):
    with closing(Ledger(tmp_path, create=True)) as ledger:
        yield Hub(ledger, starter)


def test_a_tightening_passes_the_canaries_and_a_loosening_does_not(hub):
    hub.ledger.set_canaries(["till-0"])
    assert "from the field" in hub.survey(1, hub.report(0.6))
    assert hub.targets() == (1, 2)
    assert hub.accept(2) > hub.limit
    assert "tightened" in hub.survey(1, hub.report(0.0))
    assert hub.targets() == (3, 4)
    assert share_within(max(hub.accept(3), hub.accept(4)), hub.limit) < 0.05
    assert hub.survey(3, hub.report(0.0)) == "the thresholds stand"


def test_a_better_model_is_released_with_its_own_thresholds_and_a_worse_one_is_not(hub):
    hub.survey(1, hub.report(0.2))
    newest = hub.targets()[1]
    hub.train()
    assert Schedule(hub.ledger).due([]) == CANDIDATE
    assert "points above" in hub.survey(CANDIDATE, hub.report(0.2, genuine=[hub.limit - 0.15]))
    assert hub.ledger.progress()[0]
    hub.train()
    better = hub.report(-1.0, genuine=[hub.limit - 1.5])
    assert hub.survey(CANDIDATE, better) == f"release {newest + 1}"
    assert hub.limit - 1.5 < hub.accept(newest + 1) < hub.limit - 1.16
    released = hub.ledger.release(newest + 1)
    assert list(released.manifest.calibration.kinds) == SHAPE  # no till measured the others
    assert Schedule(hub.ledger).due(TILLS) is None


def test_changed_drills_or_absent_tills_pass_no_model(hub):
    hub.survey(1, hub.report(0.2))
    better = {"genuine": [hub.limit - 1]}
    for answers in (
        hub.report(0.2, basis="b" * 16, **better),
        {"till-0": hub.report(0.2, **better)},
    ):
        hub.train()
        assert "tills measured both" in hub.survey(CANDIDATE, answers)
        assert Schedule(hub.ledger).due(TILLS) == hub.targets()[0]


def test_the_volunteers_thresholds_do_not_undo_a_tightening(hub):
    volunteers = Volunteers(hub.start, few_volunteers(), "cpu")
    hub.rounds = Rounds(volunteers, hub.rounds.settings, gate=lambda *_: None)
    few = dict.fromkeys(TILLS[:3], hub.report(-0.1))
    assert "tightened" in hub.survey(1, few)
    hub.train()
    assert "tills measured both" in hub.survey(CANDIDATE, {})
    hub.train()
    assert hub.survey(CANDIDATE, few) == "release 3"
    assert share_within(hub.accept(3), hub.limit - 0.1) < 0.06


def test_each_population_gets_its_own_thresholds_and_keeps_them_in_a_rollback(hub):
    hub.ledger.set_population("old-pad", old := [f"old-{number}" for number in range(5)])
    hub.survey(1, dict.fromkeys(TILLS, hub.report(0.6)) | dict.fromkeys(old, hub.report(0.0)))
    number = rollout.roll_back(hub.ledger, hub.targets()[0])
    assert hub.accept(number, "old-pad") < hub.limit - 0.16 < hub.limit + 0.2 < hub.accept(number)
    listed = run("tillsign-trainer", "field", "--state", hub.ledger.path.parent, "--json").stdout
    for (rates,) in json.loads(listed)["populations"].values():
        assert rates["forgeries_accepted"] < 0.05 < 0.8 < rates["genuine_accepted"]


def test_a_population_that_falls_silent_stays_strict(hub):
    hub.ledger.set_population("old-pad", old := ["old-1", "old-2"])
    hub.survey(1, dict.fromkeys(old, hub.report(0.0)))
    strict = hub.accept(hub.targets()[0], "old-pad")
    hub.ledger.forget_reports_of(old)
    assert "from the field" in hub.survey(1, hub.report(0.6))
    assert hub.accept(number := hub.targets()[0], "old-pad") == strict < hub.accept(number)


@pytest.mark.parametrize("seed", range(3))
def test_no_well_formed_report_stops_the_hub(hub, seed):
    rng = np.random.default_rng(seed)

    def histogram(or_none=True):
        counts = [20, *rng.choice([0, 1, 10**6], rng.choice([0, 1, 50])).tolist()]
        first = int(rng.choice([0, 300, BINS - len(counts)]))
        return None if or_none and rng.random() < 0.1 else Histogram(2, first, counts)

    def cell(kind, count):
        ways = [histogram(False) for _ in range(rng.integers(1, 3))]
        return Cell(kind, count, histogram(), histogram(), ways, histogram())

    def answers():
        places = [(kind, n) for kind in ("shape", "image", "x") for n in (1, 2, 3, 4, 5, 64)]
        return {f"t{n}": Report("a" * 16, [cell(*p) for p in places]) for n in range(1 + 4 * seed)}

    hub.survey(1, answers())
    hub.train()
    hub.survey(CANDIDATE, answers())
    assert np.isfinite(hub.accept(hub.targets()[1]))


def test_a_rollback_drops_the_model_that_waits(hub):
    hub.survey(1, hub.report(0.2))
    hub.train()
    rollout.roll_back(hub.ledger, 1)
    assert not Schedule(hub.ledger).has_candidate


def test_simulate_with_drills(tmp_path):
    arguments = "simulate", "--drills", "--agents", 2, "--rounds", 1, "--json", "--out", tmp_path
    result = json.loads(run("tillsign-trainer", *arguments).stdout)
    assert (result["rounds_completed"], result["updates_received"]) == (1, 2)
    assert result["rounds"][0]["note"].startswith(("release", "not released: in the drills"))
    first, *_, last = (release["test"] for release in result["releases"])
    assert result["genuine_accepted_before"] == first["genuine_accepted"] > 0
    assert result["genuine_accepted_after"] == last["genuine_accepted"] != first["genuine_accepted"]
    assert result["forgeries_accepted_after"] < 0.1
