"""Two tills enrol one id while apart."""

import json

import pytest

from edge_agent import ConflictError, Modality
from edge_agent.sharing.merging import judge
from edge_agent.signatures.signature import as_modality
from edge_agent.till.backup import backup
from edge_agent.till.restore import Archive
from tests.helpers.chains import settle
from tests.helpers.stores import SECRET, events, tillsign
from tests.helpers.support import writer

ANN, BOB = writer(1).genuine, writer(2).genuine
ID = "c", Modality.PEN


@pytest.fixture
def rivals(pair):
    for till, signatures in zip(pair, (ANN, BOB), strict=True):
        till.enrol("c", signatures[:5], consent=f"at {till.name}", allow_training=True)
    assert settle(*pair) == {ID: "disputed"}
    return pair


def side_of(till, name):
    return next(side.code for side in till.sides("c") if side.till == name)


def test_references_that_match_become_one_customer(chain, pair):
    a, b = pair
    a.enrol("c", ANN[:5])
    b.enrol("c", ANN[10:15])
    assert len(settle(a, b, *chain.tills("late"))[ID][1]) == 10
    for till, at in zip(pair, (6, 7), strict=True):
        assert ("merge", "enrolled at a and b") in events(till)
        assert till.verify("c", ANN[at]).decision == "accept"
    b.enrol("c", BOB[:2], replace=True)
    assert len(settle(a, b)[ID][1]) == 2


def test_different_people_both_get_review_until_a_manager_chooses(chain, rivals):
    a, b = rivals
    (late,) = chain.tills("late")
    for at, till in enumerate((a, b, late), 5):
        assert till.conflicts() == ["c"]
        for query in (ANN[at], BOB[at]):
            assert till.score("c", query).decision == "review"
            assert till.verify("c", query).decision == "review"
    assert a.sides("c") == late.sides("c")
    a.choose("c", side_of(a, "b"))
    assert settle(a, b, late)[ID][0] == "at b"
    for at, till in enumerate((a, b, late), 13):
        assert till.conflicts() == []
        assert not till.store.customers.find("c").allows_training
        assert till.verify("c", BOB[at]).decision == "accept"
        assert till.verify("c", ANN[at]).decision == "reject"


def test_the_command_shows_both_sides_and_keeps_one(rivals, tmp_path):
    a, b = rivals
    assert tillsign(a.home, "conflicts").stdout == "c\n"
    shown = tillsign(a.home, "conflicts", "c", "--save", tmp_path / "sides", "--json").stdout
    sides = {side["till"]: side["side"] for side in map(json.loads, shown.splitlines())}
    assert len(list((tmp_path / "sides").glob(f"{sides['b']}-*.svg"))) == 5
    assert tillsign(a.home, "conflicts", "c", "--keep", sides["a"]).returncode == 0
    assert settle(a, b)[ID][0] == "at a"


@pytest.mark.parametrize("second", ["a", "b"])
def test_two_managers_who_choose_at_once_lose_nobody(rivals, second):
    a, b = rivals
    a.choose("c", side_of(a, "a"))
    b.choose("c", side_of(b, second))
    agreed = settle(a, b)[ID]
    assert agreed == "disputed" if second == "b" else len(agreed[1]) == 5


def test_only_a_choice_a_replacement_or_an_erasure_ends_a_conflict(rivals):
    a, b = rivals
    with pytest.raises(ConflictError, match="not one of the sides"):
        a.choose("c", "nonsense")
    with pytest.raises(ConflictError, match="choose one"):
        a.enrol("c", ANN[5:7], add=True, replace=True)
    a.enrol("c", ANN[5:7], replace=True)
    assert len(settle(a, b)[ID][1]) == 2
    with pytest.raises(ConflictError, match="no enrolments to choose"):
        b.sides("c")


def test_a_customer_who_is_replaced_while_waiting_to_be_judged_is_in_no_conflict(rivals):
    a, b = rivals
    owner = a.store.customers.owner("c")
    a.enrol("c", ANN[5:7], replace=True)
    judge(a.store, a.models, owner)
    assert a.conflicts() == []
    assert settle(a, b)[ID] != "disputed"


def test_erasure_takes_both_sides(rivals):
    rivals[0].erase("c")
    assert settle(*rivals) == {}
    assert not any(till.store.database.query("SELECT * FROM rivals") for till in rivals)


def test_a_stranger_cannot_slip_in_with_the_other_modality(pair):
    a, b = pair
    a.enrol("c", ANN[:3])
    b.enrol("c", pictures := [as_modality(signature, Modality.IMAGE) for signature in BOB[:3]])
    assert set(settle(a, b).values()) == {"disputed"}
    assert a.score("c", pictures[0]).decision == "review"
    b.choose("c", side_of(b, "a"))
    assert list(settle(a, b)) == [ID]


def test_a_backup_keeps_a_customer_in_conflict(chain, rivals):
    backup(rivals[0].home, file := chain.root / "backup", SECRET)
    Archive(file, SECRET).restore((alone := chain.home("alone")).store)
    assert alone.verify("c", ANN[6]).decision == "review"
