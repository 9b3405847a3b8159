"""What an operator sets up: other origins, a certificate, and the page's words."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization as forms

from broker.fleet.authority import add_till, create_fleet
from broker.protocol.credentials import load_identity
from edge_agent.errors import CaptureError, StoreError, TillsignError
from edge_agent.service import reading
from edge_agent.service.failures import Refusal, failure_response
from edge_agent.service.request_checks import origin_of
from edge_agent.service.tls import Certificate
from edge_agent.service.tokens import Caller, Rank
from edge_agent.service.wording import page_words
from tests.helpers.service import OWN, SHOP, enrol, failure, serving, verify

pytestmark = pytest.mark.xdist_group("service")
ALLOWED = "access-control-allow-origin"


def test_an_allowed_origin_can_call_and_read_refusals(service):
    with service.client_with("wrong") as client:
        asking = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,idempotency-key,content-type",
            "Access-Control-Request-Private-Network": "true",
        }
        preflight = client.options("/v1/verify", headers=asking | {"Origin": SHOP})
        assert (preflight.status_code, preflight.headers[ALLOWED]) == (200, SHOP)
        assert preflight.headers["access-control-allow-private-network"] == "true"
        for path, status in (("/pad.js", 200), ("/v1/session", 401), ("/none", 404)):
            answer = client.get(path, headers={"Origin": SHOP})
            assert (answer.status_code, answer.headers[ALLOWED]) == (status, SHOP)
        for other in (f"{SHOP}:8443", f"{SHOP}.evil.example", "http://checkout.example", "null"):
            answer = client.get("/pad.js", headers={"Origin": other})
            assert (failure(answer), ALLOWED in answer.headers) == ((403, "foreign_origin"), False)
            assert ALLOWED not in client.options("/", headers=asking | {"Origin": other}).headers


def test_an_origin_is_exact():
    assert origin_of("HTTP://Shop.Example:80/") == "http://shop.example"
    assert origin_of("https://[::1]:8443") == "https://[::1]:8443"
    assert origin_of("https://bücher.example") == "https://xn--bcher-kva.example"
    bad = (
        "*",
        "null",
        "shop.example",
        "https://*.example",
        "https://a/pay",
        "https://a:x",
        "ftp://a",
    )
    for url in (*bad, "https://me@a", "https://a?b", "https://"):
        with pytest.raises(TillsignError, match="not a web origin"):
            origin_of(url)


def own_certificate(fleet, folder, name, passphrase=None):
    add_till(fleet, name, folder / name, hosts=["127.0.0.1"])
    identity = load_identity(folder / name)
    made = Certificate(folder / f"{name}.crt", folder / f"{name}.key")
    locked = forms.BestAvailableEncryption(passphrase) if passphrase else forms.NoEncryption()
    made.chain.write_bytes(identity.certificate.public_bytes(forms.Encoding.PEM))
    made.key.write_bytes(
        identity.key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, locked)
    )
    return made


def test_it_serves_the_operators_certificate_and_words(tmp_path):
    fleet = create_fleet(tmp_path / "fleet")
    own, words = own_certificate(fleet, tmp_path, "a"), tmp_path / "words.json"
    words.write_text(json.dumps({"language": "de", "gone": "x", "title": "{x}"}), "utf-8-sig")
    options = "--certificate", own.chain, "--key", own.key, "--words", words, "--workers", "1"
    trust = ssl.create_default_context(cafile=fleet.broker / "authority.crt")
    with (
        serving(tmp_path / "home", *options) as service,
        service.client("checkout", verify=trust) as client,
    ):
        assert client.get("/words.json").json() == page_words(None) | {"language": "de"}
        assert (service.url[:5], "'gone'" in service.log()) == ("https", True)


def test_a_renewal_takes_effect_unless_it_is_half_done(tmp_path):
    def served():
        ours, theirs = socket.socketpair()
        with ThreadPoolExecutor() as pool:
            accepting = pool.submit(context.wrap_socket, ours, server_side=True)
            with trust.wrap_socket(theirs, server_hostname="127.0.0.1") as link, accepting.result():
                return ssl.DER_cert_to_PEM_cert(link.getpeercert(True))

    fleet = create_fleet(tmp_path / "fleet")
    old, new = (own_certificate(fleet, tmp_path, name) for name in "ab")
    trust = ssl.create_default_context(cafile=fleet.broker / "authority.crt")
    old.load_into(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    with pytest.raises(TillsignError):
        new._replace(key=old.key).load_into(context)
    assert served() == old.chain.read_text()
    new.load_into(context)
    assert served() == new.chain.read_text()


def test_damage_to_the_staff_file_stops_no_payment(tmp_path):
    (tmp_path / "staff.sqlite").write_bytes(b"junk" * 2000)
    with serving(tmp_path, "--workers", "1") as service, service.client("manager") as client:
        enrol(client, "c")
        assert verify(client, "c", OWN.genuine[7]).json()["decision"] == "accept"
        assert client.get("/v1/session").json()["role"] == "manager"
        with service.client_with("staff.1") as staff:
            answer = staff.get("/v1/session")
        assert (failure(answer), "sqlite" in answer.text) == ((503, "store_failed"), False)


def test_a_bad_certificate_or_words_file_says_why(tmp_path):
    fleet = create_fleet(tmp_path / "fleet")
    a, b = own_certificate(fleet, tmp_path, "a"), own_certificate(fleet, tmp_path, "b", b"secret")
    other = own_certificate(fleet, tmp_path, "c")
    for bad in (a._replace(key=other.key), a._replace(key=None), Certificate(a.key, a.chain)):
        with pytest.raises(TillsignError, match="must hold a certificate"):
            bad.check()
    with pytest.raises(TillsignError, match="passphrase"):
        b.check()
    with pytest.raises(TillsignError, match="JSON object"):
        page_words(a.chain)


def test_only_a_manager_is_told_of_files_and_installing(monkeypatch):
    monkeypatch.setattr(reading, "has_extra", lambda _: False)
    monkeypatch.setattr("broker.support.extras.has_extra", lambda _: False)
    with pytest.raises(Refusal) as lacking:
        reading.Reading().decode(b"\x89PNG\r\n\x1a\n")
    assert isinstance(lacking.value.__cause__, CaptureError)
    for error, secret in (
        (lacking.value, b"pip install"),
        (StoreError("/home/till/store.sqlite cannot be used"), b"/home"),
        (KeyError("/home"), b"/home"),
    ):
        assert secret in failure_response(error, Caller(Rank.MANAGER, "a")).body
        for rank in (Rank.REVIEWER, Rank.CHECKOUT, Rank.SCREEN):
            assert secret not in failure_response(error, Caller(rank, "a")).body


def test_the_description_types_every_answer(checkout):
    described = checkout.get("/openapi.json").json()
    assert {"Health", "Session", "Code"} <= set(described["components"]["schemas"])
    taken = {p["name"] for p in described["paths"]["/v1/verify"]["post"]["parameters"]}
    assert {"customer", "transaction", "format", "Idempotency-Key"} <= taken
    for path in ("/health", "/v1/session"):
        answer = described["paths"][path]["get"]["responses"]["200"]
        assert "$ref" in answer["content"]["application/json"]["schema"]
