"""One bad record costs that record, and nothing more."""

import pytest

from edge_agent import StoreError, Verifier
from edge_agent.store.captures import Role
from edge_agent.store.rotation import rotate_key
from edge_agent.till.backup import backup
from edge_agent.till.restore import Archive
from tests.helpers.stores import SECRET, captures, damage, events, names, tillsign
from tests.helpers.support import writer

OWN, OTHER = writer(1), writer(2)
PLACES = {
    "record": ("enrolments", "1", "record"),
    "reference": ("captures", "role = 'reference'"),
    "sample": ("captures", "role = 'genuine'"),
    "template": ("templates",),
    "reference's trace": ("traces", "id = 2"),
    "verdict": ("verdicts",),
    "audit entry": ("audit", "1", "entry"),
    "audit head": ("facts", "1", "sealed", 2),
    "key check": ("key_check", "1", "value"),
}


@pytest.fixture
def home(till):
    till.set_training_consent("c-17", True)
    till.verify("c-17", OWN.genuine[7], idempotency_key="k")
    till.enrol("healthy", OTHER.genuine[:2])
    return till.home


def reopened(till, *place, **how):
    damage(till.store.database, *place, **how)
    till.close()
    return Verifier(till.home)


@pytest.mark.parametrize("place", PLACES)
def test_payments_and_a_rotation_go_on_and_no_replay_passes(till, home, place):
    with reopened(till, *PLACES[place]) as till:
        assert till.verify("c-17", OWN.genuine[6]).decision == "accept"
        for copy in (OWN.genuine[0], OWN.genuine[7]):
            assert "replay" in till.verify("c-17", copy).reasons[0]
        rotate_key(till.store)
        assert till.score("c-17", OWN.genuine[8]).decision == "accept"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("erase", [True, False])
def test_the_customer_can_be_erased_or_replaced(till, home, place, erase):
    with reopened(till, *PLACES[place]) as till:
        till.erase("c-17") if erase else till.enrol("c-17", OWN.genuine[8:10], replace=True)
        assert names(till) == ["c-17", "healthy"][erase:]


def test_a_backup_saves_what_is_sound_and_says_what_is_not(tmp_path, till, home):
    for place in list(PLACES.values())[:-1]:
        damage(till.store.database, *place)
    saved = backup(home, tmp_path / "b", SECRET)
    assert (saved.customers, saved.left_out) == (2, [])
    assert "audit log is damaged" in saved.warnings[0]
    assert "'c-17' is saved without a damaged" in saved.warnings[1]
    with Verifier(tmp_path / "other") as other:
        Archive(tmp_path / "b", SECRET).restore(other.store)
        record = other.store.customers.find("c-17").record
        assert (record.references, "damage has taken" in record.warnings[0]) == (4, True)
        assert other.score("c-17", OWN.genuine[6]).decision == "accept"
        assert "replay" in other.verify("c-17", OWN.genuine[0]).reasons[0]
        assert ("damage", "the audit log up to here was damaged or tampered with") in events(other)


def test_an_earlier_backup_repairs_a_customer(tmp_path, till, home):
    before = till.score("c-17", OWN.genuine[8])
    backup(home, tmp_path / "b", SECRET)
    damage(till.store.database, *PLACES["reference"])
    damage(till.store.database, "enrolments", "id = 2", "record", count=2)
    assert Archive(tmp_path / "b", SECRET).restore(till.store)["added"] == 2
    assert till.score("c-17", OWN.genuine[8]) == before
    assert len(captures(till, "healthy", Role.REFERENCE)) == 2


def test_a_customer_with_no_reference_left_is_named_and_never_accepted(tmp_path, till, home):
    till.store.database.query("UPDATE captures SET sealed = x'00' WHERE enrolment = 1")
    result = tillsign(home, "backup", tmp_path / "b")
    assert (result.returncode, "'c-17'" in result.stderr) == (2, True)
    with Verifier(home) as again, pytest.raises(StoreError, match=r"references .* are damaged"):
        again.verify("c-17", OWN.genuine[6])
    with Verifier(tmp_path / "other") as other:
        Archive(tmp_path / "b", SECRET).restore(other.store)
        assert names(other) == ["healthy"]


@pytest.mark.parametrize("erase", [True, False])
def test_a_customer_whose_record_is_beyond_repair_can_go(till, home, erase):
    damage(till.store.database, *PLACES["record"], count=2)
    till.erase("c-17") if erase else till.enrol("c-17", OWN.genuine[8:10], replace=True)
    assert (names(till), len(till.store.customers)) == (["c-17", "healthy"][erase:], 2 - erase)


def test_a_lost_trace_of_a_payment_does_not_let_it_pay_again(till, home):
    damage(till.store.database, "traces", "role = 'accepted trace'")
    assert till.verify("c-17", OWN.genuine[7]).decision == "review"
    assert ("damage", "accepted trace") in events(till)
