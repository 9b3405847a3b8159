"""Nothing that stalls holds up a payment. Each stall lasts until the payment has been answered."""

import http.client
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager

import pytest
import uvicorn

from broker.fleet.authority import add_till
from edge_agent import Verifier
from edge_agent.capture.plain_csv import encode
from edge_agent.federation.membership import join
from edge_agent.service import connections
from edge_agent.service.app import Options, create_app
from edge_agent.service.connections import Listener, Loop
from edge_agent.service.reading import Reading
from tests.helpers.service import Service, http_stalls, serving, stalled, tls_stalls
from tests.helpers.support import eventually, writer

pytestmark = pytest.mark.xdist_group("stalls")
OWN = writer(1)
FILES = 160
LIMIT = FILES // 4
HOLD_THE_STORE = """
import sys, apsw
store = apsw.Connection(sys.argv[1])
store.execute("BEGIN IMMEDIATE")
print(flush=True)
sys.stdin.read()
"""


def enrolled(home):
    with Verifier(home) as till:
        for customer in ("c", "d"):
            till.enrol(customer, OWN.genuine[:5])
    return home


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(enrolled(tmp_path_factory.mktemp("home")), "--workers", "1", files=FILES) as up:
        yield up


def pay(service, number, **options):
    """On a new connection."""
    with service.client("checkout", **options) as client:
        answer = client.post("/v1/verify?customer=c", content=encode(OWN.genuine[number]))
    return answer.status_code, "decision" in answer.json()


def begin(service, rank, method, path, body=b""):
    """Sends a request, and leaves its answer to be read."""
    connection = http.client.HTTPConnection(*service.address, timeout=60)
    connection.request(method, path, body, {"Authorization": f"Bearer {service.token(rank)}"})
    return closing(connection)


@contextmanager
def store_locked(home):
    command = [sys.executable, "-c", HOLD_THE_STORE, home / "store.sqlite"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield


@pytest.mark.parametrize("rank", [None, "checkout"])
def test_more_stalled_connections_than_files_stop_no_payment(service, rank):
    stalls = http_stalls(rank and service.token(rank))
    with stalled(service, 4 * FILES, stalls):
        assert pay(service, 7) == (200, True)
    assert "out of system resource" not in service.log()


def test_anonymous_connections_never_drop_a_checkouts(service):
    with begin(service, "checkout", "GET", "/v1/session") as connection:
        connection.getresponse().read()
        with stalled(service, 2 * FILES, [b""]):
            assert pay(service, 8) == (200, True)
            connection.request("GET", "/v1/session")
            assert connection.getresponse().status in (401, 429)


def test_long_polls_are_few_are_never_dropped_and_end_with_their_client(service):
    def is_full():
        with service.client("screen") as screen:
            return screen.get("/v1/screen?seen=idle&wait=0.001").status_code == 503

    request = "screen", "GET", "/v1/screen?seen=idle&wait=25"
    with ExitStack() as stack:
        polls = [stack.enter_context(begin(service, *request)) for _ in range(LIMIT // 4)]
        eventually(is_full)
        with stalled(service, 2 * LIMIT, http_stalls(service.token("checkout"))[2:3]):
            assert pay(service, 9) == (200, True)
        assert select.select([poll.sock for poll in polls], [], [], 0)[0] == []
    eventually(lambda: not is_full(), seconds=15)


def test_unfinished_handshakes_stop_no_payment(tmp_path, broker):
    fleet = broker.folder
    add_till(fleet, "till", tmp_path / "file", hosts=["127.0.0.2"])
    join(enrolled(tmp_path / "home"), tmp_path / "file")
    trust = ssl.create_default_context(cafile=fleet.broker / "authority.crt")
    options = "--host", "127.0.0.2", "--tls", "--workers", "1"
    with (
        serving(tmp_path / "home", *options, files=FILES) as service,
        stalled(service, 2 * FILES, tls_stalls()),
    ):
        assert pay(service, 7, verify=trust) == (200, True)


def test_endless_headers_are_cut_off(service):
    with socket.create_connection(service.address, 60) as client, pytest.raises(ConnectionError):
        client.sendall(b"GET / HTTP/1.1\r\nHost: " + b"x" * 2**25)


def test_a_locked_store_holds_up_only_those_who_write_and_drops_none_of_them(service):
    with ExitStack() as stack:
        with store_locked(service.home), service.client("manager") as manager:
            request = "checkout", "POST", "/v1/verify?customer=c", encode(OWN.forged[0])
            waiting = [stack.enter_context(begin(service, *request)) for _ in range(5)]
            assert manager.get("/v1/customers").status_code == 200
            request = "manager", "POST", "/v1/erase?customer=d"
            waiting.append(stack.enter_context(begin(service, *request)))
            with stalled(service, 2 * LIMIT, http_stalls(service.token("checkout"))[2:3]):
                for path in ("/health", "/v1/session", "/"):
                    with service.client("manager") as client:
                        assert client.get(path).status_code == 200
            assert select.select([c.sock for c in waiting], [], [], 0)[0] == []
        assert [c.getresponse().status for c in waiting] == [200] * 5 + [204]


def test_too_many_requests_at_once_are_refused_until_some_are_done(service):
    request = "checkout", "POST", "/v1/verify?customer=c", encode(OWN.forged[1])
    with ExitStack() as stack, service.client("checkout") as client:
        with store_locked(service.home):
            waiting = [stack.enter_context(begin(service, *request)) for _ in range(LIMIT)]
            eventually(lambda: client.get("/v1/session").status_code == 503)
        assert {c.getresponse().status for c in waiting} == {200}
        assert client.get("/v1/session").status_code == 200


@contextmanager
def serving_in_a_thread(home):
    app = create_app(Verifier(home), None, Options())
    config = uvicorn.Config(app, loop=f"{Loop.__module__}:Loop", ws="none", log_config=None)
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    service = Service(home, f"http://127.0.0.1:{listener.getsockname()[1]}", None)
    (thread := threading.Thread(target=server.run, args=([listener],))).start()
    try:
        yield service
    finally:
        server.should_exit = True
        thread.join()


def test_few_pictures_are_read_at_once_and_nothing_else_waits_for_them(tmp_path, monkeypatch):
    picture, decode, reading, go_on = b"\x89PNG\r\n\x1a\n", Reading.decode, [], threading.Event()

    def slowly(self, data, *name):
        if data == picture:
            reading.append(data)
            go_on.wait()
        return decode(self, data, *name)

    monkeypatch.setattr(Reading, "decode", slowly)
    requests = [("checkout", "/v1/verify?customer=c"), ("manager", "/v1/check")] * 5
    with serving_in_a_thread(enrolled(tmp_path)) as service, ExitStack() as stack:
        stack.callback(go_on.set)
        slow = [
            stack.enter_context(begin(service, who, "POST", to, picture)) for who, to in requests
        ]
        eventually(lambda: len(reading) >= 4)
        assert pay(service, 7) == (200, True)
        with service.client("manager") as manager:
            assert {manager.get(to).status_code for to in ("/health", "/", "/v1/customers")} == {
                200
            }
        assert len(reading) == 4
        go_on.set()
        assert {c.getresponse().status for c in slow} == {422}


def test_the_host_with_the_most_connections_loses_its_oldest(monkeypatch):
    monkeypatch.setattr(connections, "LIMIT", 3)
    with ExitStack() as stack:
        listener = stack.enter_context(Listener(socket.create_server(("127.0.0.1", 0)).detach()))
        clients = []
        for host in ("127.0.0.2", "127.0.0.3", "127.0.0.3", "127.0.0.3"):
            client = socket.create_connection(listener.getsockname(), 60, (host, 0))
            clients.append(stack.enter_context(client))
            stack.enter_context(listener.accept()[0])
        assert select.select(clients, [], [], 60)[0] == [clients[1]]
