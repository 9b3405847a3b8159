"""Tills join, leave, die and are restored, and so does the hub."""

import time

import pytest

from broker.fleet.authority import add_till, create_fleet, move_till, revoke_till
from broker.protocol.messages import decode
from broker.protocol.sharing import Sync
from broker.protocol.sharing_records import content_of
from broker.support.errors import FleetError, ProtocolError
from edge_agent import Modality, StoreError
from edge_agent.federation.membership import join
from edge_agent.sharing.bodies import unseal
from edge_agent.till.backup import backup, send
from edge_agent.till.restore import Archive
from tests.helpers.chains import contents, settle
from tests.helpers.stores import SECRET, damage, events, names
from tests.helpers.support import writer

ANN, BOB = writer(1).genuine, writer(2).genuine


def enrol(till, *customers, **options):
    for customer in customers:
        till.enrol(customer, ANN[:1], **options)


def saved(till):
    backup(till.home, file := till.home.with_suffix(".backup"), SECRET)
    return Archive(file, SECRET)


def test_a_till_in_no_group_keeps_nothing_for_sharing(chain):
    till = chain.join(chain.home("alone"), group=None)
    till.enrol("ann", ANN[:5])
    till.verify("ann", ANN[6])
    assert (till.erase("ann"), till.exchange.work(), till.standing) == ([], False, None)
    assert till.store.database.query("SELECT 1 FROM news UNION SELECT 1 FROM shared") == []


def test_tills_bring_their_customers_and_a_transferred_one_stays_one(chain):
    a, b = chain.home("a"), chain.home("b")
    a.enrol("ann", ANN[:5])
    enrol(b, "bob")
    send(a.store, ["ann"], file := chain.root / "transfer", SECRET, keep=True)
    Archive(file, SECRET).restore(b.store)
    a.verify("ann", ANN[6])
    chain.join(a, group=None)
    move_till(chain.folder, "a", "north")
    assert len(settle(a, chain.join(b))["ann", Modality.PEN][1]) == 5
    assert (names(a), chain.records.count(a.store.sharing.group.id, False)) == (["ann", "bob"], 3)
    assert "replay" in b.verify("ann", ANN[6]).reasons[0]
    with pytest.raises(StoreError, match="without --remove"):
        send(a.store, ["ann"], chain.root / "other", SECRET, keep=False)


def test_erasures_from_before_a_till_joined_count_both_ways(chain, monkeypatch):
    (a,), b, c = chain.tills("a"), chain.home("b"), chain.home("c")
    a.erase("erased in the group")
    enrol(b, "erased in the group", "erased at c")
    enrol(a, "enrolled in the group")
    enrol(c, *(erased := ["erased at c", "enrolled in the group", "came back"]))
    c.erase(*erased)
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    enrol(a, "came back")
    settle(a, chain.join(b), chain.join(c))
    assert names(b) == ["came back"]


@pytest.mark.parametrize("came_back", [False, True])
def test_a_dead_till_is_replaced_and_its_old_backup_undoes_nothing(chain, pair, came_back):
    a, b = pair
    enrol(a, "erased", "replaced", "stays")
    a.verify("erased", ANN[6], transaction="order 1")
    old = saved(a.sync())
    enrol(a, "after the backup")
    settle(a, b)
    b.erase("erased")
    if came_back:
        b.enrol("erased", BOB[:1])
    b.enrol("replaced", BOB[:1], replace=True)
    expected = contents(b.sync().store)
    for restore_first in (True, False):
        new = chain.home(f"new-{restore_first}")
        if not restore_first:
            chain.join(new, name="a", replace=True).sync()
        counts = old.restore(new.store)
        if restore_first:
            chain.join(new, name="a", replace=True)
        else:
            assert counts == {"added": 0, "already here": 2, "erased": 1}
        assert settle(new, b) == expected
        assert [filed.personal for filed in new.store.receipts] == [None]


def test_new_credentials_in_the_same_home_hand_in_what_was_unsent(chain, pair):
    a, b = pair
    enrol(a, "ann")
    a.exchange.work()
    assert len(settle(chain.join(a, replace=True), b)) == 1


def test_a_revoked_tills_customers_stay_and_it_cannot_read_what_is_sent_later(chain, pair):
    a, stolen = pair
    enrol(stolen, "earlier")
    settle(a, stolen)
    enrol(a, "while offline")
    a.exchange.work()
    revoke_till(chain.folder, "b")
    a.sync()
    (late,) = chain.tills("late")
    assert names(late) == ["earlier", "while offline"]
    row = late.store.database.query("SELECT data FROM shared WHERE author = 'a'")
    with pytest.raises(ProtocolError, match="not sealed with a key"):
        unseal(stolen.store.sharing.group, content_of(row[0][0]))
    stolen.erase("earlier")
    with pytest.raises(ProtocolError, match="does not know this till"):
        stolen.sync()
    assert len(settle(a, late)) == 2


def test_a_till_that_changes_group_first_pays_its_debts_and_leaks_nobody(chain, pair):
    a, b = pair
    (south,) = chain.tills("south", group="south")
    enrol(south, "southerner")
    enrol(a, "own", "erased")
    enrol(b, "other")
    settle(a, b)
    enrol(a, "unsent")
    a.erase("erased")
    move_till(chain.folder, "a", "south")
    assert list(settle(a, south)) == [("southerner", Modality.PEN)]
    assert names(b.sync()) == ["other", "own", "unsent"]
    move_till(chain.folder, "a", "north")
    assert len(settle(a, b)) == 3
    move_till(chain.folder, "a", None)
    assert (names(a.sync()), a.standing) == ([], None)


def test_the_operator_may_have_a_till_keep_its_customers(chain, pair):
    a, b = pair
    (south,) = chain.tills("south", group="south")
    enrol(b, "ann")
    settle(a, b)
    move_till(chain.folder, "a", "south", keep=True)
    assert len(settle(a, south)) == 1
    move_till(chain.folder, "a", None, keep=True)
    assert (names(a.sync()), a.standing) == (["ann"], None)


def test_a_groups_customers_go_to_another_fleet_only_when_asked(chain, pair):
    a, _ = pair
    enrol(a, "ann")
    a.sync()
    add_till(create_fleet(chain.root / "other"), "a", file := chain.root / "file", group="new")
    with pytest.raises(FleetError, match="--keep-customers"):
        join(a.home, file, replace=True)
    join(a.home, file, replace=True, keep=True)
    assert (names(a), a.standing) == (["ann"], None)


@pytest.mark.parametrize("emptied", [False, True])
def test_the_tills_refill_a_hub_that_was_restored_or_emptied(chain, pair, emptied):
    a, b = pair
    enrol(a, "erased", "replaced")
    settle(a, b)
    old = chain.root / "nothing" if emptied else chain.back_up_hub()
    chain.start_hub()
    enrol(b, "by a till that dies")
    b.erase("erased")
    b.enrol("replaced", BOB[:1], replace=True)
    expected = settle(a, b)
    revoke_till(chain.folder, "b")
    chain.start_hub(old, changes=0)
    (early,) = chain.tills("early")
    assert settle(a, early, *chain.tills("late")) == expected


def test_an_answer_may_be_lost_and_a_request_is_then_harmless_twice(chain, pair):
    a, b = pair
    enrol(a, "ann")
    a.ask(lose_answer=True)
    first = decode(chain.traffic[-2], Sync)
    b.sync().erase("ann")
    b.sync()
    chain.answer("a", first)
    assert settle(a, b) == {}


def test_mass_erasure_waits_for_the_operator_while_new_customers_pass(chain, pair):
    a, b = pair
    chain.start_hub(changes=2)
    enrol(a, *"12345")
    settle(a, b)
    a.erase(*"12345")
    enrol(a, "new")
    assert (a.sync().standing["held"], len(names(b.sync()))) == (3, 4)
    assert "holds back" in a.standing["problem"]
    move_till(chain.folder, "a", None)
    assert a.sync().standing["held"] == 3
    allowance = chain.records.allowance("a", chain.admissions.member("a").key)
    allowance.holding, allowance.granted = False, 3
    chain.records.set_allowance("a", allowance)
    assert (a.sync().sync().standing, names(b.sync())) == (None, ["new"])


def test_a_damaged_customer_stays_behind_and_holds_up_no_other(chain, pair):
    a, b = pair
    enrol(a, "damaged", "sound")
    damage(a.store.database, "captures")
    a.sync()
    assert names(b.sync()) == ["sound"]
    assert "not shared" in dict(events(a))
    b.erase("damaged")
    assert len(settle(b, a)) == 1


@pytest.mark.parametrize(("table", "column"), [("traces", "sealed"), ("shared", "header")])
def test_damage_to_a_customer_does_not_keep_their_replacement_out(pair, table, column):
    a, b = pair
    enrol(a, "ann")
    settle(a, b)
    a.store.database.query(f"UPDATE {table} SET {column} = zeroblob(40)")
    b.enrol("ann", BOB[:1], replace=True)
    assert len(settle(b, a)) == 1
