import ssl

import httpx
import psutil
import pytest

from broker.fleet.authority import add_till, create_fleet, renew, revoke_till
from broker.fleet.folder import load_certificate
from broker.protocol.credentials import hosts_of
from broker.support.errors import FleetError
from broker.support.files import write_atomically
from edge_agent import Modality
from edge_agent.federation.membership import join
from edge_agent.till.models import installed_path
from tests.helpers.service import OWN, enrol, serving, verify
from tests.helpers.support import eventually, run, writer

pytestmark = pytest.mark.xdist_group("service")
OTHER = writer(2)


def test_from_enrolment_through_a_review_to_erasure(service, manager, checkout):
    name = "a/../b?<i>&é"
    assert enrol(manager, name).json()["consent"] == "form 7"
    assert enrol(manager, name).status_code == 409
    paid = verify(checkout, name, OWN.genuine[7]).json()
    assert (paid["decision"], set(paid)) == ("accept", {"id", "customer", "decision", "model"})
    assert 0.5 < verify(manager, name, OWN.genuine[8]).json()["score"] < 1

    large = verify(checkout, name, OWN.genuine[14], forgeries_accepted=1e-4).json()
    about = {"customer": name, "verdict": large["id"]}
    seen = manager.get("/v1/review", params=about).json()
    assert (large["decision"], "<circle" in seen["query"]) == ("review", True)
    assert manager.post("/v1/feedback", params=about | {"genuine": True}).status_code == 204
    assert manager.get("/v1/review", params=about).status_code == 404
    assert len(manager.get("/v1/references", params={"customer": name}).json()) == 5

    assert name in [c["customer"] for c in manager.get("/v1/customers").json()["customers"]]
    assert manager.post("/v1/erase", params={"customer": name}).status_code == 204
    assert verify(checkout, name, OWN.genuine[9]).status_code == 404
    assert '"actor": "checkout/default"' in run("tillsign", "audit", "--home", service.home).stdout


def test_a_monitor_reads_the_counts_and_they_name_nobody(service, manager):
    def reading():
        with service.client("monitor") as monitor:
            return monitor.get("/metrics").raise_for_status().text

    def accepted(text):
        return float(
            text.split('tillsign_verdicts_total{decision="accept",model="pen"}')[1].split()[0]
        )

    enrol(manager, "counted-customer")
    before = accepted(reading())
    assert verify(manager, "counted-customer", OWN.genuine[6]).json()["decision"] == "accept"
    assert accepted(text := reading()) == before + 1 and "counted-customer" not in text
    with service.client("screen") as screen:
        assert screen.get("/metrics").status_code == 403
        assert screen.get("/metrics", headers={"Authorization": ""}).status_code == 401


def test_each_role_has_its_own_routes_and_nobody_else_has_any(service, checkout):
    paths = checkout.get("/openapi.json").json()["paths"]
    assert len(paths) > 25
    everyone = {"session", "staff", "staff/sign-in", "staff/sign-out"}
    paying = everyone | {"verify", "enrolled", "preview", "payments", "payments/cancel"}
    screens = {"screen", "screen/sign", "screen/decline"}
    allowed = {
        "monitor": set(),
        "screen": everyone | screens,
        "checkout": paying,
        "reviewer": paying | {"reviews", "review", "reviews/answer"},
        "manager": {path.removeprefix("/v1/") for path in paths} - screens,
    }
    for path, methods in paths.items():
        for method in methods if path.startswith("/v1") else ():
            anonymous = checkout.request(method, path, headers={"Authorization": "Bearer x"})
            assert anonymous.status_code == 401
            for rank, own in allowed.items():
                headers = {"Authorization": f"Bearer {service.token(rank)}"}
                answer = checkout.request(method, path, headers=headers)
                assert (answer.status_code != 403) == (path.removeprefix("/v1/") in own)
    assert httpx.get(f"{service.url}/health", trust_env=False).json() == {"status": "ok"}


def test_a_revoked_token_stops(service, checkout):
    home = "--home", service.home
    headers = {
        "Authorization": f"Bearer {run('tillsign', 'token', 'lane-2', *home).stdout.strip()}"
    }
    eventually(lambda: checkout.get("/v1/session", headers=headers).status_code == 200)
    run("tillsign", "token", "lane-2", "--revoke", *home)
    eventually(lambda: checkout.get("/v1/session", headers=headers).status_code == 401)


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://shop.example"}, {"Origin": "null"}, {"Host": "shop.example:80"}]
)
def test_another_origin_is_refused_even_with_a_token(manager, headers):
    assert manager.get("/v1/customers", headers=headers).status_code == 403


def test_a_retry_gets_the_first_verdict(manager, checkout):
    enrol(manager, "retry")
    key = {"Idempotency-Key": "payment-1"}
    first, again = (verify(checkout, "retry", OWN.genuine[7], key).json() for _ in "12")
    assert (again, first["decision"]) == (first, "accept")
    assert verify(checkout, "retry", OWN.genuine[8], key).status_code == 409
    assert verify(checkout, "retry", OWN.genuine[7]).json()["decision"] == "reject"


def test_bad_requests_say_why(manager):
    mixed = enrol(manager, "mixed", [*OWN.genuine[:3], OTHER.genuine[0]])
    assert (mixed.status_code, mixed.json()["again"]) == (422, [3])
    assert "consent" in enrol(manager, "c", consent="").json()["error"]
    assert "forgeries" in verify(manager, "c", OWN.genuine[0], forgeries=0.01).json()["error"]
    assert (
        "fraction" in verify(manager, "c", OWN.genuine[0], forgeries_accepted="nan").json()["error"]
    )
    junk = manager.post("/v1/verify?customer=c", content=b"hello there")
    assert "not recognised" in junk.json()["error"]


def test_size_and_rate_are_limited(tmp_path):
    with (
        serving(tmp_path, "--rate", "5", "--workers", "1") as service,
        service.client("checkout") as client,
    ):
        for body in (bytes(17 * 2**20), (bytes(2**20) for _ in range(17))):
            assert client.post("/v1/verify?customer=c", content=body).status_code == 413
        assert 429 in {client.get("/v1/session").status_code for _ in range(100)}


def test_the_page_loads_while_other_requests_with_no_token_are_limited(tmp_path):
    with serving(tmp_path, "--workers", "1") as service, service.client_with("none") as client:
        eventually(lambda: 429 in {client.get("/v1/session").status_code for _ in range(120)})
        assert {client.get("/main.js").status_code for _ in range(120)} == {200}


def test_beyond_loopback_it_needs_tls(tmp_path):
    result = run("tillsign", "serve", "--host", "192.0.2.1", "--home", tmp_path)
    assert (result.returncode, "needs TLS" in result.stderr) == (2, True)


def test_a_till_cannot_get_the_brokers_name_and_keeps_its_own(tmp_path):
    fleet = create_fleet(tmp_path / "fleet", hosts=["broker.example"])
    with pytest.raises(FleetError, match="pose as it"):
        add_till(fleet, "a", tmp_path / "a", hosts=["Broker.example."])
    add_till(fleet, "a", tmp_path / "a", hosts=["till.example"])
    renew(fleet)
    assert hosts_of(load_certificate(fleet.till("a"))) == ["till.example"]


def test_a_joined_till_serves_tls_and_runs_children_that_die_with_it(tmp_path, broker):
    add_till(broker.folder, "till", tmp_path / "file", hosts=["127.0.0.2"])
    join(tmp_path / "home", tmp_path / "file")
    trust = ssl.create_default_context(cafile=broker.folder.broker / "authority.crt")
    with serving(tmp_path / "home", "--host", "127.0.0.2", "--tls", "--workers", "2") as service:
        with service.client("manager", verify=trust) as client:
            assert (service.url[:5], enrol(client, "c").status_code) == ("https", 201)
        children = psutil.Process(service.process.pid).children
        (agent,) = eventually(lambda: [child for child in children() if "agent" in child.cmdline()])
        eventually(lambda: any(c.status == "ESTABLISHED" for c in agent.net_connections()))
        others = children()
        service.process.kill()
        eventually(lambda: all(not p.is_running() or p.status() == "zombie" for p in others))


def test_a_revoked_till_is_degraded_and_only_a_manager_learns_why(tmp_path, broker):
    add_till(broker.folder, "till", tmp_path / "file")
    join(tmp_path / "home", tmp_path / "file")
    revoke_till(broker.folder, "till")
    with serving(tmp_path / "home", "--workers", "1") as service:
        with service.client("manager") as manager:
            eventually(lambda: "revoked" in manager.get("/health").text)
            enrol(manager, "c")
        with service.client("checkout") as checkout:
            for headers in ({}, {"Authorization": ""}):
                health = checkout.get("/health", headers=headers)
                assert (health.status_code, health.json()) == (200, {"status": "degraded"})
            assert verify(checkout, "c", OWN.genuine[7]).json()["decision"] == "accept"


def test_a_worker_that_dies_is_replaced_unless_it_cannot_start(tmp_path):
    with serving(tmp_path, "--workers", "2") as service:
        eventually(lambda: service.log().count("serving") == 2)
        first, second = service.workers()
        first.kill()
        eventually(lambda: service.log().count("serving") == 3)
        assert len(set(service.workers()) - {first, second}) == 1

        write_atomically(installed_path(tmp_path, Modality.PEN), b"no model")
        second.kill()
        assert service.process.wait(60) == 2
        assert "pen.tillsign" in service.log()
