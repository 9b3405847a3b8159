"""Canaries and rollbacks, at awkward moments."""

import threading
from contextlib import closing

import pytest

from broker.protocol.messages import Outcome
from broker.protocol.updates import encode_update
from tests.helpers.rig import Prepared
from tests.helpers.support import eventually, run
from trainer.coordinator import rollout
from trainer.coordinator.gate import objection
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.synthetic import synthetic_writers


def test_rounds_go_on_after_a_rollback_to_a_release_that_other_volunteers_judged(rig):
    rig.agent("a", Prepared())
    with rig.coordinate(1):
        rig.wait_for_release(2)
    rig.volunteers = Volunteers(rig.start, synthetic_writers(4, seed=2, genuine=6, forged=2), "cpu")
    rig.agent("b", Prepared(hold=(hold := threading.Event())))
    rig.coordinate(2, rounds=3, gate=objection)
    eventually(rig.ledger.open_round)
    assert rollout.roll_back(rig.ledger, 1) == 3
    hold.set()
    assert rig.round(3).errors
    assert rig.ledger.releases()[2].basis == rig.volunteers.basis != rig.ledger.releases()[0].basis


def test_a_rollback_while_updates_are_being_combined_ends_the_round(rig, monkeypatch):
    rounds, ledger = Rounds(rig.volunteers, Settings()), rig.ledger
    rounds.prepare(ledger, rig.start)
    round, updates = rounds.begin(ledger, 1, list("abcde")), ledger.updates
    for till in round.invited:
        update = Prepared().train(rig.start.model, None, None).update
        ledger.record_answer(till, Outcome.ACCEPTED, encode_update(update))

    def interrupted():
        with closing(Ledger(rig.root / "state")) as operator:
            if operator.open_round():
                rollout.roll_back(operator, 1)
        return updates()

    monkeypatch.setattr(ledger, "updates", interrupted)
    rounds.conclude(ledger, round)
    assert [summary.note for summary in ledger.history()] == ["abandoned for a rollback"]
    assert [entry.name for entry in ledger.releases()] == [rig.start.name] * 2


@pytest.mark.parametrize("change", ["--off", "b"])
def test_a_former_canary_goes_back_to_the_fleets_model(rig, change):
    rig.coordinate(2)
    assert not rollout.set_canaries(rig.ledger, ["a"])
    for name in "ab":
        rig.agent(name, Prepared())
    rig.wait_for_release(2, "a")
    assert not rollout.set_canaries(rig.ledger, ["a", "c"])
    run("tillsign-trainer", "releases", "canary", change, "--state", rig.root / "state")
    rig.wait_for_release(3, "a")
    rig.wait_for_release(3 if change == "--off" else 4, "b")
    assert (rig.release(3).name, rig.release(4).name) == (rig.start.name, rig.release(2).name)
    rollout.promote(rig.ledger, None)
    rig.wait_for_release(4)
