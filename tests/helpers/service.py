"""The service as a real process."""

import re
import subprocess
from contextlib import contextmanager

import httpx

from edge_agent.service.tokens import Caller, Rank, Tokens
from tests.helpers.support import eventually, program


class Service:
    def __init__(self, home, url, process):
        self.home, self.url, self.process = home, url, process

    def token(self, rank):
        return Tokens(self.home).issue(Caller(Rank(rank), "default"))

    def client(self, rank, **options):
        headers = {"Authorization": f"Bearer {self.token(rank)}"}
        return httpx.Client(
            base_url=self.url, headers=headers, trust_env=False, timeout=60, **options
        )


@contextmanager
def serving(home, *options):
    home.mkdir(exist_ok=True)
    command = [program("tillsign"), "serve", "--port", "0", "--home", home, *options]
    log = home / "serve.log"
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            url = eventually(lambda: re.search(r"serving (\S+);", log.read_text()))[1]
            yield Service(home, url, process)
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text()
