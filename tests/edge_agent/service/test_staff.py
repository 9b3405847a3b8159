"""Reviews, and the staff who sign in to answer them."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from edge_agent.errors import TillsignError
from edge_agent.service.failures import Refusal
from edge_agent.service.staff import SIGN_IN_SECONDS, SignIns, add_member
from edge_agent.service.tokens import Rank
from edge_agent.store.staff import StaffFile
from edge_agent.store.store import Store
from tests.helpers.service import OWN, enrol, failure, put_under_review, verify
from tests.helpers.stores import tillsign

pytestmark = pytest.mark.xdist_group("service")
PIN = "402917"


def sign_in(client, name, pin):
    return client.post("/v1/staff/sign-in", json={"name": name, "pin": pin})


def queue(client, customer):
    reviews = client.get("/v1/reviews").json()["reviews"]
    return [review["verdict"] for review in reviews if review["customer"] == customer]


def test_no_review_pushes_another_out(manager, reviewer):
    enrol(manager, "queued")
    verdicts = []
    for signature in OWN.genuine[7:12]:
        manager.post("/v1/hold?customer=queued&held=true")
        verdicts.insert(0, verify(reviewer, "queued", signature).json()["id"])
    assert queue(reviewer, "queued") == verdicts
    assert reviewer.get("/v1/reviews?limit=4").json()["more"]
    assert reviewer.get("/v1/session").json()["open_reviews"] >= 5
    oldest = reviewer.get("/v1/review", params={"customer": "queued", "verdict": verdicts[-1]})
    assert oldest.json()["reason_codes"] == ["tries", "matches"]


def test_of_reviewers_who_answer_at_once_only_one_counts(manager, reviewer):
    enrol(manager, "raced")
    about = put_under_review(reviewer, "raced")
    assert "other" not in reviewer.get("/v1/review", params=about).json()["reason_codes"]

    def answer(genuine):
        return reviewer.post("/v1/reviews/answer", params=about | {"genuine": genuine})

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(answer, wishes := [True, False] * 3))
    (first,) = (wish for wish, a in zip(wishes, answers, strict=True) if a.status_code == 204)
    told = {(*failure(a), a.json()["genuine"]) for a in answers if a.status_code != 204}
    assert (told, queue(reviewer, "raced")) == ({(409, "already_answered", first)}, [])
    assert failure(reviewer.get("/v1/review", params=about)) == (404, "already_answered")


def test_a_reviewer_cannot_confirm_a_rejection(manager, reviewer):
    enrol(manager, "rejected")
    verdict = verify(reviewer, "rejected", OWN.genuine[0]).json()
    about = {"customer": "rejected", "verdict": verdict["id"], "genuine": True}
    answer = reviewer.post("/v1/reviews/answer", params=about)
    assert (verdict["decision"], failure(answer)) == ("reject", (404, "not_found"))


def test_the_log_and_the_receipt_name_who_signed_in(service, manager, checkout):
    pin = tillsign(service.home, "staff", "Zoë", "--reviewer").stdout.strip()
    assert {"name": "Zoë", "role": "reviewer"} in checkout.get("/v1/staff").json()["staff"]
    assert not any(pin.encode() in path.read_bytes() for path in service.home.glob("staff.*"))
    enrol(manager, "named")
    about = put_under_review(checkout, "named", transaction="order 1")
    with service.client_with(sign_in(checkout, "Zoë", pin).json()["token"]) as zoe:
        assert 0 < zoe.get("/v1/session").json()["lapses_in"] <= SIGN_IN_SECONDS
        assert zoe.post("/v1/erase?customer=named").json()["role"] == "manager"
        assert sign_in(zoe, "Zoë", pin).status_code == 422
        assert zoe.post("/v1/reviews/answer", params=about | {"genuine": True}).status_code == 204
        zoe.post("/v1/staff/sign-out")
        assert failure(zoe.get("/v1/reviews")) == (401, "signed_out")
    (receipt,) = manager.get("/v1/customer?customer=named").json()["receipts"]
    assert receipt["answered_by"] == "reviewer/Zoë at checkout/default"
    with Store(service.home) as store:
        actors = {entry.event: entry.actor for entry, _ in store.audit.entries()}
    assert actors["feedback"] == receipt["answered_by"]


def test_rights_end_with_the_member_or_the_devices_token(service):
    def status(token):
        with service.client_with(token) as client:
            return client.get("/v1/customers").status_code

    pins = {name: service.staff(name, "manager") for name in ("Leaver", "Stayer")}
    with service.client("screen", "lost") as screen:
        tokens = [sign_in(screen, name, pin).json()["token"] for name, pin in pins.items()]
    tillsign(service.home, "staff", "Leaver", "--remove")
    assert list(map(status, tokens)) == [401, 200]
    (service.home / "tokens" / "screen" / "lost").unlink()
    service.token("screen", "lost")
    time.sleep(1)
    assert status(tokens[1]) == 401


def test_guesses_at_once_are_all_counted_and_lock_only_that_device(service, manager):
    pin = service.staff("Guessed", "reviewer")
    with service.client("screen", "prank") as screen, ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda n: sign_in(screen, "Guessed", f"x{n}"), range(12)))
        assert sorted(a.json().get("tries_left", -1) for a in answers) == [-1] * 7 + [0, 1, 2, 3, 4]
        assert failure(locked := sign_in(screen, "Guessed", pin)) == (429, "pin_locked")
        assert 0 < int(locked.headers["retry-after"]) <= 60
    assert sign_in(manager, "Guessed", pin).status_code == 200


@pytest.fixture
def sign_ins(tmp_path, monkeypatch):
    """Its `clocks` are how far the wall clock and the uptime have moved."""
    with Store(tmp_path) as store, closing(StaffFile(tmp_path)) as file:
        add_member(file, store, "A", Rank.MANAGER, PIN)
        made = SignIns(file, store, "run 1")
        made.clocks, made.restarted = [0, 0], SignIns(file, store, "run 2")
        wall, uptime = time.time(), time.monotonic()
        monkeypatch.setattr(time, "time", lambda: wall + made.clocks[0])
        monkeypatch.setattr(time, "monotonic", lambda: uptime + made.clocks[1])
        yield made


@pytest.mark.parametrize("moved", [(-9999, SIGN_IN_SECONDS + 1), (SIGN_IN_SECONDS + 1, 0)])
def test_a_sign_in_lapses_whatever_the_clock_says(sign_ins, moved):
    token, _ = sign_ins.begin("A", PIN, "device")
    assert (bool(sign_ins.find(token)), sign_ins.restarted.find(token)) == (True, None)
    sign_ins.clocks[:] = moved
    assert sign_ins.find(token) is None


def test_a_wait_outlasts_a_restart_but_ends_though_the_clock_goes_back(sign_ins):
    def refusal(pin):
        with pytest.raises(Refusal) as caught:
            sign_ins.restarted.begin("A", pin, "device")
        return caught.value.failure

    for _ in range(5):
        with pytest.raises(Refusal, match="wrong"):
            sign_ins.begin("A", "0", "device")
    assert refusal(PIN).retry_after == 60
    sign_ins.clocks[0] = 61
    assert (refusal("0").tries_left, refusal(PIN).retry_after) == (0, 120)
    sign_ins.clocks[0] = -(10**7)
    assert refusal(PIN).retry_after == 120
    sign_ins.clocks[0] += 121
    assert sign_ins.begin("A", PIN, "device")
    assert refusal("0").tries_left == 4


@pytest.mark.parametrize("pin", ["4029", "40291x", "123456", "987654", "111111", "123123"])
def test_a_weak_pin_is_refused(tmp_path, pin):
    with Store(tmp_path) as store, pytest.raises(TillsignError, match="PIN"):
        add_member(StaffFile(tmp_path), store, "A", Rank.MANAGER, pin)
