"""Payments that software starts, and that the customer signs for on a screen."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from edge_agent import Verifier
from edge_agent.capture.plain_csv import encode
from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.release.calibration import Policy
from edge_agent.store.payments import Terms
from edge_agent.store.rotation import rotate_key
from edge_agent.till.payments import REVIEW_SECONDS, ClosedError, Payments
from tests.helpers.service import DOUBTFUL, OWN, STRICT, enrol, failure, serving
from tests.helpers.stores import damage
from tests.helpers.support import eventually, writer

pytestmark = pytest.mark.xdist_group("service")
STRANGER = writer(2).genuine


class Lane:
    """The software, a screen and a customer, who all bear one name."""

    def __init__(self, name, software, screen):
        self.name, self.software, self.screen = name, software, screen

    def start(self, id="1", **params):
        terms = {"id": id, "screen": self.name, "customer": self.name, "amount": "€12.50"}
        return self.software.post("/v1/payments", params=terms | params)

    def outcome(self, id="1", wait=0):
        return self.software.get("/v1/payments", params={"id": id, "wait": wait})

    def state(self, *arguments, **options):
        return self.outcome(*arguments, **options).json()["state"]

    def shown(self):
        return self.screen.get("/v1/screen").json()["payment"]

    def sign(self, signature, ticket=None):
        params = {"ticket": ticket or self.shown()["ticket"]}
        return self.screen.post("/v1/screen/sign", params=params, content=encode(signature))


@pytest.fixture
def lane(service, manager, request):
    name = f"lane-{abs(hash(request.node.name))}"
    enrol(manager, name)
    with service.client("checkout", name) as software, service.client("screen", name) as screen:
        yield Lane(name, software, screen)


def test_both_sides_wait_and_learn_what_happened(service, lane, manager):
    with ThreadPoolExecutor() as pool:
        idle = lane.screen.get("/v1/screen").json()
        asked = {"seen": idle["version"], "wait": 25}
        showing = pool.submit(lane.screen.get, "/v1/screen", params=asked)
        assert (idle["payment"], lane.start(transaction="order 9").status_code) == (None, 201)
        shown = showing.result().json()["payment"]
        assert (shown["customer"], shown["amount"]) == (lane.name, "€12.50")
        outcome = pool.submit(lane.state, wait=25)
        assert lane.sign(STRANGER[0]).json()["tries_left"] == 2
        assert not outcome.done()
        lane.sign(OWN.genuine[7])
        assert outcome.result() == "accepted"
    receipts = manager.get("/v1/customer", params={"customer": lane.name}).json()["receipts"]
    assert [r["decision"] for r in receipts] == ["accept", "reject"]
    assert receipts[0]["actor"] == f"screen/{lane.name}"


def test_retries_change_nothing(lane):
    assert lane.start().json() == lane.start().json()
    assert failure(lane.start(amount="€99")) == (409, "conflict")
    assert failure(lane.start("2")) == (409, "screen_busy")
    ticket = lane.shown()["ticket"]
    assert [lane.sign(STRANGER[0]).json()["tries_left"] for _ in "12"] == [2, 2]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lane.sign, [OWN.genuine[7]] * 4))
    assert len({(a.json()["state"], a.json()["verdict"]) for a in answers}) == 1
    assert failure(lane.sign(OWN.genuine[8])) == (409, "payment_closed")
    assert lane.start().json()["state"] == "accepted"
    assert lane.software.post("/v1/payments/cancel?id=1").json()["state"] == "accepted"

    lane.start("2")
    assert lane.sign(OWN.genuine[7], ticket).json()["state"] == "accepted"
    assert lane.sign(OWN.genuine[7]).json()["state"] == "waiting"  # a replay does not pay again


def test_three_rejections_refuse_it_and_a_bad_capture_is_no_try(lane):
    lane.start()
    path = f"/v1/screen/sign?ticket={lane.shown()['ticket']}"
    assert failure(lane.screen.post(path, content=b"x,y\n1,1\n")) == (422, "not_a_signature")
    states = [lane.sign(signature).json()["state"] for signature in STRANGER[:3]]
    assert (states, lane.outcome().json()["final"]) == (["waiting", "waiting", "refused"], True)


@pytest.mark.parametrize(
    ("cancelled", "genuine", "end"),
    [(False, True, "accepted"), (False, False, "refused"), (True, True, "cancelled")],
)
def test_a_review_decides_unless_it_comes_too_late(lane, reviewer, cancelled, genuine, end):
    lane.start(**STRICT)
    shown = lane.sign(DOUBTFUL).json()
    assert lane.screen.post(f"/v1/screen/decline?ticket={shown['ticket']}").status_code == 200
    assert (lane.state(), lane.outcome().json()["final"]) == ("review", False)
    if cancelled:
        lane.software.post("/v1/payments/cancel?id=1")
    review = reviewer.get("/v1/reviews").json()["reviews"][0]
    assert (review["amount"], review["payment"]) == ("€12.50", lane.state())
    about = {"customer": lane.name, "verdict": shown["verdict"], "genuine": genuine}
    assert reviewer.post("/v1/reviews/answer", params=about).status_code == 204
    assert (lane.state(wait=25), lane.shown()["state"]) == (end, end)


def test_a_payment_is_only_its_own_softwares_and_its_own_screens(service, lane, checkout):
    lane.start()
    ticket = lane.shown()["ticket"]
    assert checkout.get("/v1/payments?id=1").status_code == 404
    assert checkout.post("/v1/payments/cancel?id=1").status_code == 404
    with service.client("screen", "other") as screen:
        other = Lane("other", checkout, screen)
        assert other.shown() is None
        assert failure(other.sign(OWN.genuine[7], ticket)) == (404, "not_found")
        assert other.start(customer=lane.name).status_code == 201
    lax = lane.screen.post(f"/v1/screen/sign?ticket={ticket}&customer=other", content=b"")
    assert (failure(lax), lane.state()) == ((422, "bad_request"), "waiting")
    lane.screen.post(f"/v1/screen/decline?ticket={ticket}")
    assert lane.state() == "declined"


def test_bad_terms_are_refused(lane):
    assert failure(lane.start(customer="nobody")) == (404, "not_enrolled")
    assert failure(lane.start(screen="nowhere")) == (404, "not_found")
    for terms in ({"amount": ""}, {"seconds": 0}, {"screen": "../manager/default"}, {"sum": 1}):
        assert failure(lane.start(**terms)) == (422, "bad_request")


def test_nothing_lies_in_the_clear_and_erasure_ends_it(service, lane, manager):
    enrol(manager, "Secret Customer")
    lane.start("Secret order", customer="Secret Customer", amount="Secret sum")
    assert not any(b"Secret" in path.read_bytes() for path in service.home.glob("*.*"))
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(lane.outcome, "Secret order", wait=25)
        manager.post("/v1/erase?customer=Secret Customer")
        assert (failure(outcome.result()), lane.shown()) == ((404, "not_found"), None)


def test_a_revoked_screen_stops_waiting(service, lane):
    lane.shown()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(lane.screen.get, "/v1/screen?seen=idle&wait=25")
        (service.home / "tokens" / "screen" / lane.name).unlink()
        assert failure(waiting.result()) == (401, "bad_token")


def test_a_payment_outlasts_a_restart_which_ends_the_wait(tmp_path):
    def lane_of(service):
        clients = (stack.enter_context(service.client(rank)) for rank in ("checkout", "screen"))
        return Lane("default", *clients)

    with Verifier(tmp_path) as till:
        till.enrol("default", OWN.genuine[:5])
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        with serving(tmp_path, "--workers", "1", files=16 * 4) as service:
            (lane := lane_of(service)).start()
            waits = [pool.submit(lane.outcome, wait=25) for _ in range(5)]
            (extra,) = eventually(lambda: [wait for wait in waits if wait.done()])
        assert failure(extra.result()) == (503, "busy")
        assert {w.result().json()["state"] for w in waits if w is not extra} == {"waiting"}
        with serving(tmp_path, "--workers", "1") as service:
            (lane := lane_of(service)).sign(OWN.genuine[7])
            assert lane.state() == "accepted"


@pytest.fixture
def payments(tmp_path):
    with Verifier(tmp_path / "own") as till:
        till.enrol("c", OWN.genuine[:5])
        (payments := Payments(till)).till = till
        payments.start(Terms("pos", "1", "s", "c", "5", None, Policy(1e-4), 120))
        yield payments


@pytest.mark.parametrize(("review", "seconds"), [(0, 121), (0, -60), (1, REVIEW_SECONDS + 1)])
def test_one_that_expired_stays_so(payments, monkeypatch, review, seconds):
    started, now = payments.named("pos", "1"), time.time
    if review:
        started = payments.sign(started, DOUBTFUL, "first")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + seconds)
        assert payments.named("pos", "1").state == "expired"
    if review:
        payments.till.feedback("c", started.verdict, genuine=True)
    with pytest.raises(ClosedError):
        payments.sign(started, OWN.genuine[7], "second")
    assert payments.named("pos", "1").state == "expired"


def test_fraud_reported_later_is_never_read_as_accepted(payments):
    verdict = payments.sign(payments.named("pos", "1"), DOUBTFUL, "first").verdict
    for genuine, state in ((True, "accepted"), (False, "refused")):
        payments.till.feedback("c", verdict, genuine=genuine)
        assert payments.named("pos", "1").state == state


def test_an_id_that_is_used_again_later_fetches_no_old_outcome(payments, monkeypatch):
    ended, later = payments.cancel("pos", "1"), time.time() + 61
    assert payments.start(ended.terms) == ended
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(ConflictError, match="another payment"):
        payments.start(ended.terms)


def test_it_outlasts_a_new_key_but_not_a_week(payments, monkeypatch):
    rotate_key(payments.till.store)
    payments.remove_old()
    assert payments.shown_on("s").terms.customer == "c"
    later = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert payments.shown_on("s") is None
    payments.remove_old()
    with pytest.raises(NotEnrolledError):
        payments.named("pos", "1")


def test_a_damaged_one_frees_its_screen(payments):
    damage(payments.till.store.database, "payments")
    assert payments.start(Terms("pos", "2", "s", "c", "5", None, None, 120)).state == "waiting"
