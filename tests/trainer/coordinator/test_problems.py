"""Whatever keeps a till or the coordinator from its work is logged and reported."""

import json
import os

import pytest

from broker.fleet import authority
from edge_agent.federation.membership import credentials_path
from edge_agent.federation.report import NOT_RUNNING, fleet_report
from edge_agent.federation.task import CustomerTask
from tests.helpers.rig import Prepared
from tests.helpers.support import eventually, run


@pytest.fixture
def problem(rig, monkeypatch):
    monkeypatch.setattr("edge_agent.federation.agent.ANSWER_SECONDS", 1.0)
    return lambda: fleet_report(rig.till("a").home, "pen")["problem"]


def test_a_till_that_is_revoked_while_connected_says_so(rig, problem, caplog):
    rig.agent("a", Prepared())
    rig.coordinate(1, rounds=0)
    rig.wait_for_release(1)
    eventually(lambda: problem() is None)
    authority.revoke_till(rig.broker.folder, "a")
    eventually(lambda: "refused this identity: it may be revoked" in (problem() or ""))
    assert "it may be revoked" in caplog.text
    status = json.loads(run("tillsign", "status", "--json", "--home", rig.till("a").home).stdout)
    assert "revoked" in status["pen"]["problem"]


def test_a_problem_is_reported_while_it_lasts(rig, problem):
    assert problem() == NOT_RUNNING
    with rig.agent("a", Prepared()):
        eventually(lambda: "the coordinator does not answer" in (problem() or ""))
        rig.coordinate(1, rounds=0)
        eventually(lambda: problem() is None)
        rig.broker.kill()
        eventually(lambda: "cannot reach the broker" in (problem() or ""))
    assert problem() == NOT_RUNNING


def test_a_killed_agent_or_a_damaged_file_is_a_problem(rig, problem):
    credentials = credentials_path(rig.till("a").home)
    (left := credentials.with_name("problem.txt")).touch()
    assert problem() is None
    os.utime(left, (0, 0))
    assert problem() == NOT_RUNNING
    credentials.write_text("damaged")
    assert "not a tillsign credentials file" in problem()


def test_a_coordinator_below_its_quorum_says_why(rig, monkeypatch, caplog):
    monkeypatch.setattr("trainer.coordinator.track.QUORUM_PATIENCE", 0.2)
    rig.agent("a", Prepared())
    rig.agent("empty", CustomerTask(rig.till("empty").store))
    rig.ledger.set_canaries(["a", "misspelt"])
    rig.coordinate(3)
    why = "1 of 3 tills are ready; 2 are online, of which 1 lack customers"
    eventually(lambda: why in caplog.text)
    assert "canaries are not in the fleet: misspelt" in caplog.text
