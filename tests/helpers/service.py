"""The service as a real process, and clients that stall."""

import re
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle, islice
from urllib.parse import urlsplit

import httpx
import psutil

from edge_agent.capture.plain_csv import encode
from edge_agent.service.staff import add_member, new_pin
from edge_agent.service.tokens import REREAD_SECONDS, Caller, Rank, Tokens
from edge_agent.store.staff import StaffFile
from edge_agent.store.store import Store
from tests.helpers.support import POSIX, eventually, program, writer

OWN = writer(1)
DOUBTFUL, STRICT = OWN.genuine[14], {"forgeries_accepted": 1e-4}
"""Under that policy, this signature gets a review."""
SHOP = "https://checkout.example"


class Service:
    def __init__(self, home, url, process):
        self.home, self.url, self.process = home, url, process

    @property
    def address(self):
        return urlsplit(self.url).hostname, urlsplit(self.url).port

    def log(self):
        return (self.home / "serve.log").read_text()

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        alive = (child for child in children if child.status() != "zombie")
        return [child for child in alive if "--multiprocessing-fork" in child.cmdline()]

    def token(self, rank, name="default"):
        tokens, caller = Tokens(self.home), Caller(Rank(rank), name)
        known, token = tokens.has(caller), tokens.issue(caller)
        if not known:
            time.sleep(REREAD_SECONDS / 50)  # the service looks for new tokens no more often
        return token

    def staff(self, name, rank):
        """Adds a member of staff, and returns their PIN."""
        with Store(self.home) as store, closing(StaffFile(self.home)) as file:
            add_member(file, store, name, Rank(rank), pin := new_pin())
        return pin

    def client(self, rank, name="default", **options):
        return self.client_with(self.token(rank, name), **options)

    def client_with(self, token, **options):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(
            base_url=self.url, headers=headers, trust_env=False, timeout=60, **options
        )


@contextmanager
def serving(home, *options, files=1024):
    """`files` is how many it may open."""
    home.mkdir(exist_ok=True)
    command = [program("tillsign"), "serve", "--port", "0", "--home", home, *options]
    if POSIX:
        command = ["sh", "-c", f'ulimit -n {files} && exec "$@"', "sh", *command]
    log = home / "serve.log"
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            url = eventually(lambda: re.search(r"serving (\S+);", log.read_text()))[1]
            yield Service(home, url, process)
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()


def enrol(client, customer, signatures=OWN.genuine[:5], **fields):
    files = [("files", (f"{n}.csv", encode(s))) for n, s in enumerate(signatures)]
    data = {"customer": customer, "consent": "form 7"} | fields
    return client.post("/v1/enrol", data=data, files=files)


def verify(client, customer, signature, headers=None, **params):
    params["customer"] = customer
    return client.post("/v1/verify", params=params, content=encode(signature), headers=headers)


def put_under_review(client, customer, **params):
    """Of a customer who has `OWN`'s references. Returns what names the review."""
    verdict = verify(client, customer, DOUBTFUL, **STRICT, **params).json()
    assert verdict["decision"] == "review"
    return {"customer": customer, "verdict": verdict["id"]}


def failure(answer):
    return answer.status_code, answer.json().get("code")


def http_stalls(token=None):
    """What each kind of stalled client sends, before it neither sends nor reads any more."""
    headers = "Host: localhost\r\n" + (f"Authorization: Bearer {token}\r\n" if token else "")
    stalls = (
        "",
        f"POST /v1/verify?customer=c HTTP/1.1\r\n{headers}",
        f"POST /v1/verify?customer=c HTTP/1.1\r\n{headers}Content-Length: 9000\r\n\r\nx,y",
        f"GET /health HTTP/1.1\r\n{headers}Transfer-Encoding: chunked\r\n\r\n",
        f"GET /v1/session HTTP/1.1\r\n{headers}\r\n",
        f"GET /openapi.json HTTP/1.1\r\n{headers}\r\n" * (1 if token else 500),
    )
    return [stall.encode() for stall in stalls]


def tls_stalls():
    """Nothing, half of a handshake's first message, and all of it."""
    sent = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname="till")
    with suppress(ssl.SSLWantReadError):
        client.do_handshake()
    hello = sent.read()
    return [b"", hello[: len(hello) // 2], hello]


@contextmanager
def stalled(service, count, stalls):
    import resource  # Windows has none, and imports this module too

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        for stall in islice(cycle(stalls), count):
            connection = stack.enter_context(socket.create_connection(service.address, 60))
            with suppress(ConnectionError):  # it has been dropped already
                connection.sendall(stall)
        yield
