"""Agents with no store of their own, so that thousands fit on one machine.

The link, the signatures, the transfers and the rounds are the real ones. But an update waits in
memory, a release is not tested, nobody shares customers, and a process has one pool of workers.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from functools import lru_cache
from pathlib import Path

from edge_agent import Verifier
from edge_agent.federation import agent, follower, installer


class Outbox:
    def __init__(self, *_):
        self.clear()

    def put(self, round_id, payload, _sources):
        self._held = {round_id: payload}

    def clear(self):
        self._held = {}

    def round(self):
        return next(iter(self._held), None)

    def payload(self, round_id):
        return self._held.get(round_id)

    def consenting(self, _sources):
        return True


class Workers(ThreadPoolExecutor):
    def submit(self, work, *arguments):
        if isinstance(getattr(work, "__self__", None), agent.Sharer):
            return Future()
        return super().submit(work, *arguments)


def light_tills(homes):
    """This changes the agent's modules for the whole process."""
    workers, shared = Workers(2), Verifier(homes[0], device="cpu")
    agent.ThreadPoolExecutor = lambda *_, **__: workers
    agent.TICK = 10.0  # there is no store to poll
    agent.ProblemFile.write = installer.self_test = lambda *_: None
    installer.parse_release = lru_cache(2)(installer.parse_release)
    follower.Outbox = Outbox
    for home in homes:
        till = copy(shared)
        till.home = Path(home)
        yield till
