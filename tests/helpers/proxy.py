"""Web servers on loopback: a proxy that can stall or lose answers, and one for plain files."""

from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread


@contextmanager
def _running(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def serving_files(folder):
    """Gives their origin."""
    return _running(partial(SimpleHTTPRequestHandler, directory=folder))


class Faults:
    """Each holds paths. The service gets what is `stalled` or `lost`, but never what is `cut`."""

    def __init__(self):
        self.url, self.stalled, self.lost, self.cut = "", set(), set(), set()
        self.struck, self.ended = Event(), Event()

    def mend(self):
        for paths in (self.stalled, self.lost, self.cut):
            paths.clear()


@contextmanager
def faulty_proxy(address):
    faults = Faults()

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            path = self.path.partition("?")[0]
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if path in faults.cut:
                return
            service = HTTPConnection(*address, timeout=60)
            service.request(self.command, self.path, body, dict(self.headers))
            answer = service.getresponse()
            content = answer.read()
            service.close()
            if path in faults.stalled:
                faults.struck.set()
                faults.ended.wait(60)
            elif path not in faults.lost:
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content)

        def do_GET(self):
            with suppress(ConnectionError):  # the browser has gone
                self.forward()

        do_POST = do_GET

    with _running(Handler) as faults.url:
        try:
            yield faults
        finally:
            faults.ended.set()
