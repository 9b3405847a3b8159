import pytest

from edge_agent import ConflictError, EnrolmentError, Modality, NotEnrolledError, TillsignError
from edge_agent.signatures.signature import as_modality
from edge_agent.store.captures import Role
from tests.helpers.stores import captures, events, names
from tests.helpers.support import writer

OWN, OTHER = writer(1), writer(2)


def drawn(signatures):
    return [as_modality(signature, Modality.IMAGE) for signature in signatures]


def modalities(till):
    return sorted(enrolment.modality for enrolment in till.store.customers.find_all("c-17"))


def test_an_enrolment_is_replaced_only_when_asked(till):
    for options in ({}, {"add": True}):
        with pytest.raises(ConflictError, match="already enrolled"):
            till.enrol("c-17", OTHER.genuine[:5], **options)
    assert till.score("c-17", OWN.genuine[7]).decision == "accept"
    till.enrol("c-17", OTHER.genuine[:5], replace=True)
    assert till.score("c-17", OWN.genuine[7]).decision == "reject"
    assert [event for event, _ in events(till)] == ["enrol", "replace"]


def test_another_modality_must_be_asked_for_and_be_by_the_same_hand(till):
    till.enrol("scanned", drawn(OWN.genuine[:3]))
    for customer, own, other in [
        ("scanned", OWN.genuine[5:8], OTHER.genuine[:3]),
        ("c-17", drawn(OWN.genuine[5:8]), drawn(OTHER.genuine[:3])),
    ]:
        with pytest.raises(ConflictError, match="ask to add"):
            till.enrol(customer, own)
        with pytest.raises(EnrolmentError):
            till.enrol(customer, other, add=True)
        till.enrol(customer, own, add=True)
        event, detail = events(till)[-1]
        assert (event, "checked against" in detail) == ("add references", True)
    assert modalities(till) == ["image", "pen"]


def test_a_replacement_leaves_no_older_reference_unless_asked(till):
    till.enrol("c-17", drawn(OWN.genuine[5:8]), add=True)
    till.enrol("c-17", OWN.genuine[8:11], replace=True, add=True)
    assert modalities(till) == ["image", "pen"]
    till.enrol("c-17", OTHER.genuine[:5], replace=True)
    with pytest.raises(NotEnrolledError, match="no image"):
        till.verify("c-17", drawn(OWN.genuine[12:13])[0])


def test_a_replacement_keeps_what_the_guards_know(till):
    first = till.verify("c-17", OWN.genuine[7], idempotency_key="k")
    for start in (8, 11, 14):
        till.enrol("c-17", OWN.genuine[start : start + 3], replace=True)
    assert till.verify("c-17", OWN.genuine[7], idempotency_key="k").id == first.id
    for copy in (OWN.genuine[0], OWN.genuine[7], OWN.genuine[8]):
        assert "replay" in till.verify("c-17", copy).reasons[0]


def test_adding_a_modality_lifts_no_hold(till):
    till.feedback("c-17", till.verify("c-17", OWN.genuine[7]).id, genuine=False)
    till.enrol("c-17", drawn(OWN.genuine[8:13]), add=True)
    assert till.store.customers.find("c-17", Modality.IMAGE).tries.spent


def test_consent_is_the_customers(till):
    def agreed():
        return [enrolment.allows_training for enrolment in till.store.customers.find_all("c-17")]

    till.enrol("c-17", drawn(OWN.genuine[5:8]), add=True, allow_training=True)
    assert agreed() == [True, True]
    till.enrol("c-17", OWN.genuine[8:11], replace=True, add=True)
    assert agreed() == [True, True]
    till.add_training_sample("c-17", OWN.genuine[12], genuine=True)
    till.enrol("c-17", drawn(OWN.genuine[13:16]), replace=True, add=True, allow_training=False)
    assert (agreed(), captures(till, "c-17", Role.GENUINE)) == ([False, False], [])


@pytest.mark.parametrize(
    "spellings",
    [
        ["Jos\u00e9", "Jose\u0301", "Jos\u00e9 ", "\ufeffJos\u00e9\r\n", "\u200eJos\u00e9"],
        ["田中 太郎", "田中\u3000太郎", "田中\u00a0 太郎"],
    ],
)
def test_ids_that_look_alike_are_one_customer(till, spellings):
    till.enrol(spellings[1], OWN.genuine[:1])
    for spelling in spellings:
        assert till.score(spelling, OWN.genuine[7]).customer == spellings[0]
        with pytest.raises(ConflictError):
            till.enrol(spelling, OTHER.genuine[:1])
    till.erase(spellings[-1])
    assert names(till) == ["c-17"]


def test_customer_ids_are_only_text(till):
    for name in ("'; DROP TABLE enrolments; --", "../../x", "顧客 7", "x" * 200):
        till.enrol(name, OWN.genuine[:1])
        assert till.store.customers.find(name).record.customer == name
    for name in ("", " ", "\u200b", "a\nb", "x" * 201, "\udcff"):
        with pytest.raises(TillsignError, match="customer id"):
            till.enrol(name, OWN.genuine[:1])
    with pytest.raises(NotEnrolledError):
        till.verify("C-17", OWN.genuine[7])
