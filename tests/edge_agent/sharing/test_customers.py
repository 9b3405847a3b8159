"""What one till of a group does to a customer, the others follow."""

import time

import numpy as np
import pytest

from edge_agent import ConflictError, Modality, NotEnrolledError, PenSignature, StoreError
from edge_agent.guards.clock import DAY
from edge_agent.sharing.preparing import Preparer
from edge_agent.signatures.signature import as_modality
from edge_agent.store import codec
from edge_agent.store.rotation import rotate_key
from edge_agent.till.retention import erase_expired, set_retention, sweep
from tests.helpers.chains import contents, settle
from tests.helpers.stores import events, names, tillsign
from tests.helpers.support import writer

ANN, BOB = writer(1).genuine, writer(2).genuine


def actors(till, event):
    return [entry.actor for entry, _ in till.store.audit.entries() if entry.event == event]


def test_a_customer_enrols_at_one_till_and_pays_at_another(pair):
    a, b = pair
    a.enrol("ann", ANN[:5], consent="form 7", allow_training=True)
    assert settle(a, b)["ann", Modality.PEN][0] == "form 7"
    assert b.score("ann", ANN[6]) == a.score("ann", ANN[6])
    assert b.verify("ann", ANN[6]).decision == "accept"
    assert b.verify("ann", BOB[6]).decision == "reject"
    assert actors(b, "enrol") == ["till a"]
    assert not b.store.customers.find("ann").allows_training
    with pytest.raises(ConflictError, match="already enrolled"):
        b.enrol("ann", BOB[:2])


def test_a_reference_or_a_capture_that_has_paid_is_a_replay_at_every_till(chain, pair):
    a, b = pair
    a.enrol("ann", ANN[:5])
    assert a.verify("ann", ANN[6]).decision == "accept"
    settle(a, b)
    a.enrol("ann", [*ANN[1:5], ANN[10]], replace=True)
    settle(a, b)
    (late,) = chain.tills("late")
    for till, copies in ((b, (0, 6, 10)), (late, (6, 10))):
        for at in copies:
            assert "replay" in till.verify("ann", ANN[at]).reasons[0]


def test_a_capture_that_paid_at_two_tills_while_apart_puts_the_customer_on_hold(pair):
    a, b = pair
    a.enrol("ann", ANN[:5])
    settle(a, b)
    assert [till.verify("ann", ANN[6]).decision for till in pair] == ["accept", "accept"]
    settle(a, b)
    for till in pair:
        assert ("hold", "one capture was accepted at two tills") in events(till)
        assert till.verify("ann", ANN[7]).decision == "review"


def test_a_fraud_report_holds_at_every_till_until_staff_confirm_the_customer(chain, pair):
    a, b = pair
    a.enrol("ann", ANN[:5])
    a.verify("ann", ANN[6], transaction="order 1")
    a.feedback_on("order 1", genuine=False)
    settle(a, b)
    assert chain.tills("early")[0].store.customers.find("ann").tries.spent
    held = b.verify("ann", ANN[7])
    assert (held.decision, actors(b, "hold")) == ("review", ["till a"])
    b.feedback("ann", held.id, genuine=True)
    settle(a, b)
    for till in (a, *chain.tills("late")):
        assert till.verify("ann", ANN[8]).decision == "accept"
        assert "replay" in till.verify("ann", ANN[7]).reasons[0]


def test_a_manager_sets_a_hold_at_one_till_and_lifts_it_at_another(pair):
    a, b = pair
    a.enrol("ann", ANN[:2])
    for till, other, held in ((a, b, True), (b, a, False)):
        till.set_hold("ann", held)
        settle(a, b)
        assert other.store.customers.find("ann").tries.spent is held


def test_an_erasure_at_a_till_that_never_met_the_customer_reaches_all(chain, pair):
    a, b = pair
    a.enrol("ann", ANN[:5])
    a.verify("ann", ANN[6], transaction="order 1")
    a.sync()
    erased = tillsign(b.home, "erase", "ann", "--yes")
    assert settle(b, a) == {}
    (erasure,) = chain.records.erasures(b.store.sharing.group.id)
    assert erasure.subject in erased.stdout
    assert actors(a, "erase") == ["till b"]
    assert [filed.personal for filed in a.store.receipts] == [None]
    for till in pair:
        assert till.store.database.query("SELECT change FROM shared") == [("erasure",)]
    with pytest.raises(NotEnrolledError):
        chain.home("alone").erase("ann")


@pytest.mark.parametrize("eraser_first", [True, False])
def test_an_erasure_beats_what_was_made_without_knowing_of_it(pair, eraser_first):
    a, b = pair
    a.enrol("ann", ANN[:2])
    settle(a, b)
    a.erase("ann")
    b.enrol("ann", ANN[2:4], replace=True)
    assert settle(*(pair if eraser_first else pair[::-1])) == {}
    b.enrol("ann", ANN[4:6], consent="again")
    assert settle(a, b)["ann", Modality.PEN][0] == "again"


def test_much_may_happen_to_a_customer_while_the_agent_is_stopped(pair):
    a, b = pair
    b.enrol("ann", ANN[:2])
    settle(a, b)
    a.enrol("ann", ANN[2:4], replace=True)
    a.erase("ann")
    a.enrol("ann", BOB[:2])
    a.enrol("ann", BOB[2:4], replace=True, consent="last")
    assert settle(a, b)["ann", Modality.PEN][0] == "last"


def test_pen_captures_and_pictures_travel_and_are_replaced_apart_or_together(pair):
    a, b = pair
    pictures = [as_modality(signature, Modality.IMAGE) for signature in ANN[:4]]
    a.enrol("ann", ANN[:3])
    settle(a, b)
    b.enrol("ann", pictures[:3], add=True)
    assert len(settle(a, b)) == 2
    assert a.score("ann", pictures[3]) == b.score("ann", pictures[3])
    a.enrol("ann", ANN[3:6], add=True, replace=True, consent="new pen")
    assert sorted(consent for consent, _ in settle(a, b).values())[1:] == ["new pen"]
    a.enrol("ann", ANN[6:9], replace=True)
    assert list(settle(a, b)) == [("ann", Modality.PEN)]


def test_a_till_without_the_image_extra_only_stores_the_pictures(pair, monkeypatch):
    a, b = pair
    a.enrol("ann", ANN[:5])
    a.enrol("ann", [as_modality(s, Modality.IMAGE) for s in ANN[10:12]], add=True)
    monkeypatch.setattr("edge_agent.store.store.has_extra", lambda _: False)
    monkeypatch.setattr("edge_agent.sharing.preparing.QUIET_SECONDS", -1)
    assert len(settle(a, b)) == 2
    Preparer(b).run(lambda: False)
    assert b.store.database.query("SELECT kind FROM templates") == [("pressure",)]
    assert b.store.database.query("SELECT count(*) FROM traces") == [(5,)]
    assert b.verify("ann", ANN[6]).decision == "accept"


def test_a_new_key_for_the_store_keeps_the_till_in_its_group(pair):
    a, b = pair
    a.enrol("ann", ANN[:5])
    b.enrol("bob", BOB[:2])
    settle(a, b)
    a.verify("ann", ANN[6])
    rotate_key(a.store)
    b.erase("bob")
    assert list(settle(a, b)) == [("ann", Modality.PEN)]
    assert "replay" in b.verify("ann", ANN[6]).reasons[0]


def test_retention_counts_visits_to_any_till_and_waits_until_it_knows_them(pair, monkeypatch):
    a, b = pair
    for name, signatures in (("ann", ANN[:5]), ("bob", BOB[:2])):
        a.enrol(name, signatures)
    set_retention(a.store, 30)
    settle(a, b)
    later = time.time() + 40 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    b.verify("ann", ANN[6])
    sweep(a)
    with pytest.raises(StoreError, match="caught up"):
        erase_expired(a.store, 30)
    assert names(a) == ["ann", "bob"]
    settle(b, a)
    sweep(a)
    assert list(settle(a, b)) == [("ann", Modality.PEN)]
    assert ("erase", "retention") in events(b)


def test_the_sweep_never_uses_up_the_hubs_allowance(chain, pair, monkeypatch):
    a, b = pair
    chain.start_hub(changes=12)
    for number in range(5):
        a.enrol(str(number), ANN[:1])
    set_retention(a.store, 30)
    later = time.time() + 40 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    a.enrol("ann", ANN[:1])
    for _ in range(3):
        sweep(a.sync())
    assert len(settle(a, b)) == 4


@pytest.mark.parametrize("days", [-20_000, -90, 900])
def test_a_wrong_clock_erases_nobody_and_misleads_no_other_till(chain, pair, monkeypatch, days):
    a, b = pair
    now = time.time()
    b.enrol("bob", BOB[:2])
    for till in pair:
        set_retention(till.store, 30)
    answer = chain.answer

    def by_the_true_clock(*request):
        with monkeypatch.context() as hub:
            hub.setattr(time, "time", lambda: now)
            return answer(*request)

    b.sync()
    with monkeypatch.context() as wrong:
        wrong.setattr(chain, "answer", by_the_true_clock)
        wrong.setattr(time, "time", lambda: now + days * DAY)
        a.sync().enrol("ann", ANN[:2])
        sweep(a.sync())
        assert "clock" in a.standing["problem"]
    for till in (b, a):
        sweep(till.sync())
    assert len(settle(a, b)) == 2
    assert abs(b.store.customers.find("ann").used_at - now) < 60


def test_a_till_that_was_away_takes_erasures_first_and_says_how_far_behind(pair, monkeypatch):
    a, b = pair
    a.enrol("ann", ANN[:1])
    settle(a, b)
    for number in range(4):
        a.enrol(str(number), BOB[:1])
    a.sync().erase("ann")
    a.sync()
    monkeypatch.setattr("trainer.coordinator.sharing.store.MAX_RECORDS", 2)
    b.ask()
    assert "ann" not in names(b)
    assert b.standing["behind"] == 4 - len(names(b)) > 0
    assert f"behind: {b.standing['behind']}" in tillsign(b.home, "status").stdout
    assert contents(b.sync().store) == contents(a.store)
    assert (b.standing["behind"], b.standing["unsent"], b.standing["problem"]) == (0, 0, None)


@pytest.mark.parametrize("decimals", [0, 3, 12])
def test_packing_a_capture_loses_nothing(decimals):
    rng = np.random.default_rng(decimals)
    x, y, pressure = rng.normal(size=(3, 200)).cumsum(axis=1).round(decimals)
    times = 1.8e12 + np.arange(200) * 7.5
    pen = PenSignature(np.c_[x, y], rng.random(200) < 0.02, times, pressure, True, aspect=1.5)
    again = codec.load_capture(codec.pack_capture(pen))
    for channel in ("xy", "starts", "time", "pressure", "y_up", "aspect"):
        assert np.array_equal(getattr(again, channel), getattr(pen, channel))
