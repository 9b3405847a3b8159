import pytest

from edge_agent import ConflictError, NotEnrolledError, Policy
from edge_agent.store.captures import Role
from tests.helpers.stores import captures, events
from tests.helpers.support import writer

OWN, OTHER = writer(1), writer(2)


def reviewed(till, number=14):
    verdict = till.verify("c-17", OWN.genuine[number], stricter=Policy(1e-4))
    assert verdict.decision == "review"
    return verdict.id


def held(till):
    return till.store.customers.find("c-17").tries.spent


def test_an_answer_turns_a_reviewed_query_into_a_training_sample(till):
    till.set_training_consent("c-17", True)
    verdict = reviewed(till)
    till.enrol("other", OTHER.genuine[:1])
    with pytest.raises(NotEnrolledError, match="no recent verdict"):
        till.feedback("other", verdict, genuine=True)
    till.feedback("c-17", verdict, genuine=False)
    assert [len(captures(till, "c-17", role)) for role in (Role.PENDING, Role.FORGED)] == [0, 1]


def test_forged_overturns_genuine_with_a_warning_and_is_final(till):
    verdict = reviewed(till)
    assert [till.feedback("c-17", verdict, genuine=True) for _ in "12"] == [None, None]
    assert "now counts as forged" in till.feedback("c-17", verdict, genuine=False)
    with pytest.raises(ConflictError, match="final"):
        till.feedback("c-17", verdict, genuine=True)
    assert held(till)
    answers = [detail for event, detail in events(till) if event == "feedback"]
    assert answers == ["1: genuine", "1: forged, not genuine"]


def test_confirming_an_older_signature_lifts_no_hold_for_a_later_fraud(till):
    older, later = reviewed(till), till.verify("c-17", OWN.genuine[7]).id
    till.feedback("c-17", later, genuine=False)
    till.feedback("c-17", older, genuine=True)
    assert held(till)
    till.feedback("c-17", till.verify("c-17", OWN.genuine[6]).id, genuine=True)
    assert not held(till)


def test_a_retry_of_a_payment_that_was_reported_is_rejected(till):
    first = till.verify("c-17", OWN.genuine[7], idempotency_key="k")
    till.feedback("c-17", first.id, genuine=False)
    again = till.verify("c-17", OWN.genuine[7], idempotency_key="k")
    assert (first.decision, again.decision, again.id) == ("accept", "reject", first.id)


def test_later_reviews_do_not_flush_a_confirmed_signature_from_the_replay_guard(till):
    till.feedback("c-17", reviewed(till), genuine=True)
    for query in (*OTHER.genuine[:2], *OWN.genuine[5:14]):
        till.verify("c-17", query)
    assert "replay" in till.verify("c-17", OWN.genuine[14]).reasons[0]
