"""What a manager does with customers, disputes and volunteers."""

import pytest

from edge_agent.capture.plain_csv import encode
from edge_agent.matchers.verdict import Verdict
from edge_agent.service.wording import reason_codes, warning_codes
from edge_agent.store.store import LOST_REFERENCE
from edge_agent.till.conflicts import in_dispute
from tests.helpers.pictures import page, saved
from tests.helpers.service import OWN, enrol, failure, put_under_review, verify
from tests.helpers.support import writer

pytestmark = pytest.mark.xdist_group("service")
OTHER = writer(2)
DOT = b"x,y\n1,1\n"


@pytest.fixture(scope="module")
def picture():
    return saved(page(OWN.genuine[6]))


def found(client, **params):
    return [c["customer"] for c in client.get("/v1/customers", params=params).json()["customers"]]


def test_search_ignores_case_and_follows_changes(manager):
    for name in ("Alte Straße", "STRASSE 2", "strasse"):
        enrol(manager, name, OWN.genuine[:1])
        assert name in found(manager, search="Straße")
    assert found(manager, search=" strasse") == ["strasse", "STRASSE 2", "Alte Straße"]
    assert manager.get("/v1/customers?search=strasse&limit=2").json()["more"]
    manager.post("/v1/erase?customer=strasse")
    enrol(manager, "STRASSE 2", OWN.genuine[1:2], replace=True)
    assert found(manager, search="strasse", limit=2) == ["STRASSE 2", "Alte Straße"]
    assert found(manager, search="%") == []


def test_pages_list_everyone_once(manager):
    for name in ("page 1", "page 2", "page 3"):
        enrol(manager, name, OWN.genuine[:1])
    listed, after = [], 0
    while after is not None:
        answer = manager.get(f"/v1/customers?limit=2&after={after}").json()
        listed, after = listed + [c["customer"] for c in answer["customers"]], answer["next"]
    assert listed == found(manager)


def test_a_hold_is_listed_and_lifted(manager, checkout):
    enrol(manager, "held")
    for signature in OTHER.genuine[:2]:
        verify(checkout, "held", signature)
    assert "held" in found(manager, held=True)
    manager.post("/v1/hold?customer=held&held=false")
    manager.post("/v1/consent?customer=held&allow_training=true")
    assert verify(checkout, "held", OWN.genuine[7]).json()["decision"] == "accept"
    seen = manager.get("/v1/customer?customer=held").json()
    assert (seen["held"], seen["allow_training"]) == (False, True)
    assert [past["decision"] for past in seen["history"]] == ["accept", "reject", "reject"]
    assert failure(manager.post("/v1/hold?customer=nobody&held=true")) == (404, "not_enrolled")


def test_a_checkout_learns_who_can_pay_and_why_a_capture_cannot(manager, checkout, picture):
    enrol(manager, "pen only")
    assert checkout.get("/v1/enrolled?customer=pen only").json()["modalities"] == ["pen"]
    assert checkout.get("/v1/enrolled?customer=nobody").json()["enrolled"] is False
    blank = saved(page(OWN.genuine[6]) * 0 + 255)
    for data, modality in ((picture, "image"), (encode(OWN.genuine[6]), "pen")):
        preview = checkout.post("/v1/preview", content=data).json()
        assert (preview["modality"], preview["svg"][:4]) == (modality, "<svg")
    assert failure(checkout.post("/v1/preview", content=blank)) == (422, "no_signature_in_picture")
    for customer, data, expected in (
        ("pen only", picture, (404, "other_modality")),
        ("nobody", picture, (404, "not_enrolled")),
        ("pen only", DOT, (422, "not_a_signature")),
        ("pen only", b"hello there", (422, "unreadable")),
        ("", picture, (422, "bad_request")),
    ):
        assert failure(checkout.post(f"/v1/verify?customer={customer}", content=data)) == expected


def test_a_pen_is_checked_against_a_card_and_joins_it_once_confirmed(manager, checkout):
    card = [("files", ("card.png", saved(page(signature)))) for signature in OWN.genuine[:3]]
    manager.post("/v1/enrol", data={"customer": "card", "consent": "y"}, files=card)
    assert verify(checkout, "card", OTHER.genuine[0]).json()["decision"] == "reject"
    assert verify(checkout, "card", OTHER.genuine[1]).json()["decision"] == "reject"
    held = verify(checkout, "card", OWN.genuine[5]).json()
    asked = {"customer": "card", "verdict": held["id"]}
    assert "card" in manager.get("/v1/review", params=asked).json()["reason_codes"]
    manager.post("/v1/feedback", params=asked | {"genuine": True})
    (listed,) = manager.get("/v1/customers", params={"search": "card"}).json()["customers"]
    assert (listed["references"], listed["from_visits"]) == (3, 1)
    assert verify(checkout, "card", OWN.genuine[6]).json()["decision"] == "accept"


def test_enrolment_says_which_reference_is_at_fault_and_why(manager, picture):
    def fault(*captures):
        files = [("files", ("f", c if isinstance(c, bytes) else encode(c))) for c in captures]
        body = manager.post("/v1/enrol", data={"customer": "x", "consent": "y"}, files=files).json()
        return body["code"], body["again"], body.get("copy_of")

    a, b, c = OWN.genuine[:3]
    assert fault(a, b, c, b, a) == ("copied_reference", [3, 4], [1, 0])
    assert fault(a, OTHER.genuine[0], b, c) == ("odd_reference", [1], None)
    assert fault(a, OTHER.genuine[0]) == ("references_disagree", [0, 1], None)
    assert fault(a, b, picture) == ("mixed_modalities", [2], None)
    assert fault(a, DOT, b) == ("not_a_signature", [1], None)


def test_only_a_true_retry_of_an_enrolment_succeeds(service):
    with service.client("manager") as client:
        client.headers["Idempotency-Key"] = "1"
        assert enrol(client, "twice").json() == enrol(client, "twice").json()
        assert failure(enrol(client, "twice", OWN.genuine[1:6])) == (409, "already_enrolled")


def test_there_is_nothing_to_choose_without_a_conflict(manager):
    enrol(manager, "alone", OWN.genuine[:1])
    assert manager.get("/v1/conflicts").json() == {"customers": []}
    assert failure(manager.get("/v1/conflict?customer=nobody")) == (404, "not_enrolled")
    assert failure(manager.post("/v1/conflict/choose?customer=alone&side=0")) == (409, "conflict")


def test_stored_english_has_codes():
    reasons = ["it differs a little from the references in rhythm, shape", "it is new"]
    verdict = in_dispute(Verdict("c", "accept", 1, reasons, "model"))
    assert reason_codes(verdict.reasons) == ["conflict", "shape", "rhythm", "other"]
    assert warning_codes([LOST_REFERENCE]) == ["lost_reference"]


def test_a_disputed_payment_has_evidence_and_can_be_reported(manager, checkout):
    enrol(manager, "disputed")
    order = {"transaction": "order 7, €12.50"}
    put_under_review(checkout, "disputed", **order)
    assert manager.post("/v1/feedback", params=order | {"genuine": True}).status_code == 204
    evidence = manager.get("/v1/evidence", params=order)
    assert "attachment" in evidence.headers["content-disposition"]
    assert "order 7, €12.50" in evidence.text

    def check(content, **params):
        return manager.post("/v1/evidence/check", content=content, params=params)

    fingerprint = check(evidence.content).json()["fingerprint"]
    assert check(evidence.content, trust=fingerprint).status_code == 200
    assert "trust" in check(evidence.content, trust="0" * len(fingerprint)).json()["error"]
    assert "altered" in check(evidence.content.replace(b"12.50", b"92.50")).json()["error"]
    assert check(b"").status_code == 422

    assert manager.post("/v1/feedback", params=order | {"genuine": False}).json()["warning"]
    assert "disputed" in found(manager, held=True)
    assert manager.post("/v1/feedback", params=order | {"genuine": True}).status_code == 409
    assert manager.post("/v1/feedback?genuine=true").status_code == 422
    assert failure(manager.get("/v1/evidence?transaction=none")) == (404, "not_found")


def test_volunteers_are_counted_and_undone_and_stay_of_one_modality(service, manager, picture):
    def keep(data, writer="v1", forged=False):
        return manager.post(f"/v1/volunteers?writer={writer}&forged={forged}", content=data)

    def undo(kept):
        return manager.post(f"/v1/volunteers/undo?writer=v1&capture={kept['capture']}")

    own, imitation = encode(OWN.genuine[0]), encode(OWN.forged[0])
    assert keep(imitation, forged=True).status_code == 404
    assert (first := keep(own).json()) == keep(own).json()
    assert failure(keep(picture, "v2")) == (409, "wrong_modality")
    second = keep(imitation, forged=True).json()
    assert manager.get("/v1/volunteers/counts").json() == {
        "modality": "pen",
        "volunteers": [{"writer": "v1", "genuine": 1, "forged": 1}],
    }
    assert manager.get("/v1/volunteers?writer=v1").json().startswith("<svg")
    assert keep(own, "*").status_code == 422
    assert undo(first).status_code == 409
    assert [undo(kept).json()["genuine"] for kept in (second, second, first)] == [1, 1, 0]
    assert not (service.home.parent / "corpus" / "v1").exists()


def test_drills_take_only_those_who_joined_and_are_a_managers(manager, checkout, picture):
    def keep(data, more=""):
        return manager.post(f"/v1/drills?writer=d1{more}", content=data)

    own = encode(OWN.genuine[0])
    assert failure(checkout.post("/v1/drills/join?writer=d1")) == (403, "needs_role")
    assert failure(keep(own)) == (404, "not_found")
    assert manager.post("/v1/drills/join?writer=../d1").status_code == 422
    assert manager.post("/v1/drills/join?writer=d1").json()["sign_now"] == 5
    first = keep(own).json()
    assert keep(own).json() == first
    assert failure(keep(picture)) == (409, "wrong_modality")
    assert failure(keep(own, "&by=d1")) == (422, "bad_request")
    assert manager.get("/v1/drills/example?writer=d1").json().startswith("<svg")
    undone = manager.post(f"/v1/drills/undo?writer=d1&capture={first['capture']}")
    assert undone.json()["genuine"] == 0
    assert manager.post("/v1/drills/withdraw?writer=d1").status_code == 204
    assert manager.get("/v1/drills").json() == {"writers": [], "advised": 5}
