"""A wrong clock does no lasting harm."""

import time

import pytest

from edge_agent import StoreError, Verifier
from edge_agent.guards.clock import DAY
from edge_agent.till.backup import backup, send
from edge_agent.till.restore import Archive
from edge_agent.till.retention import erase_expired, set_retention, sweep
from tests.helpers.stores import SECRET, names, tillsign
from tests.helpers.support import writer

OWN, OTHER = writer(1), writer(2)
NOW, YEAR = time.time(), 365 * DAY


@pytest.fixture
def clock(monkeypatch):
    return lambda when: monkeypatch.setattr(time, "time", lambda: when)


def test_retention_takes_those_who_stayed_away_but_not_a_wrong_clocks_word(till, clock):
    till.enrol("away", OTHER.genuine[:2])
    set_retention(till.store, 30)
    clock(NOW + 40 * DAY)
    sweep(till)
    assert names(till) == ["away", "c-17"]
    till.verify("c-17", OWN.genuine[7])
    sweep(till)
    assert names(till) == ["c-17"]


@pytest.mark.parametrize("wrong", [5.0, NOW - 90 * DAY], ids=["1970", "slow"])
def test_a_visit_under_a_slow_clock_counts_from_when_it_is_right(till, clock, wrong):
    till.enrol("regular", OWN.genuine[:5])
    clock(wrong)
    till.enrol("new", OTHER.genuine[:2])
    till.verify("regular", OWN.genuine[7])
    assert erase_expired(till.store, 30) == 0
    clock(NOW + 40 * DAY)
    assert (erase_expired(till.store, 30), names(till)) == (1, ["new", "regular"])
    clock(NOW + 80 * DAY)
    assert erase_expired(till.store, 30) == 2


def test_the_first_customer_of_a_till_in_1970_stays(tmp_path, clock):
    clock(5.0)
    with Verifier(tmp_path) as till:
        till.enrol("first", OWN.genuine[:1])
        clock(NOW)
        assert erase_expired(till.store, 30) == 0


def test_retention_recovers_from_a_clock_that_ran_ahead(till, clock, caplog):
    clock(NOW + 50 * YEAR)
    till.enrol("future", OTHER.genuine[:2])
    clock(NOW)
    erase_expired(till.store, 30)
    assert "clock is behind" in caplog.text
    set_retention(till.store, 30)
    assert erase_expired(till.store, 30) == 0
    clock(NOW + 40 * DAY)
    assert erase_expired(till.store, 30) == 2


def test_a_restore_undoes_only_a_retention_that_was_not_due(tmp_path, till, clock):
    backup(till.home, tmp_path / "b", SECRET)
    archive = Archive(tmp_path / "b", SECRET)
    clock(NOW + YEAR)
    assert erase_expired(till.store, 30) == 1
    assert archive.restore(till.store)["erased"] == 1
    clock(NOW)
    assert archive.restore(till.store)["added"] == 1


@pytest.mark.parametrize("wrong", [5.0, NOW + 50 * YEAR], ids=["1970", "fast"])
def test_erasures_and_withdrawals_beat_earlier_backups_only(tmp_path, till, clock, wrong):
    def restored(name):
        till.close()
        assert tillsign(till.home, "restore", tmp_path / name, "--set-aside").returncode == 0
        with Verifier(till.home) as again:
            return {e.record.customer: e.allows_training for e in again.store.customers}

    till.enrol("shy", OTHER.genuine[:2], allow_training=True)
    backup(till.home, tmp_path / "before", SECRET)
    clock(wrong)
    till.set_training_consent("shy", False)
    till.erase("c-17")
    clock(NOW)
    till.set_training_consent("shy", True)
    till.enrol("c-17", OWN.genuine[:2])
    backup(till.home, tmp_path / "after", SECRET)
    assert restored("before") == {"shy": False}
    assert restored("after") == {"shy": True, "c-17": False}


@pytest.mark.parametrize(
    ("reported", "tried"),
    [(NOW, NOW - 2 * DAY), (NOW, 5.0), (5.0, NOW), (NOW - 2 * DAY, NOW)],
    ids=["back", "to 1970", "from 1970", "from behind"],
)
def test_setting_the_clock_lifts_no_hold(till, clock, reported, tried):
    clock(NOW)
    verdict = till.verify("c-17", OWN.genuine[7])
    clock(reported)
    till.feedback("c-17", verdict.id, genuine=False)
    clock(tried)
    assert [till.verify("c-17", OWN.genuine[n]).decision for n in (5, 6)] == ["review"] * 2


def test_a_till_in_1970_lets_nobody_leave_in_a_transfer_that_would_be_refused(
    tmp_path, till, clock
):
    clock(5.0)
    with pytest.raises(StoreError, match="clock is wrong"):
        send(till.store, ["c-17"], tmp_path / "t", SECRET, keep=False)
    assert names(till) == ["c-17"]
