"""Make the templates and traces of customers who came from other tills, when there is time.

A payment does this for its own customer when it must, so this only saves it the time.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from edge_agent.errors import CaptureError, DamagedError, EnrolmentError
from edge_agent.store.store import can_read
from edge_agent.till.templates import Templates
from edge_agent.till.verifier import Verifier

QUIET_SECONDS = 2.0
"""It waits until no customer has arrived for this long, so that it slows no catching up."""


class Preparer:
    def __init__(self, till: Verifier):
        self._store, self._templates = till.store, Templates(till.store, till.models)
        self._done = self._newest = 0  # numbers of enrolments
        self._quiet_at = 0.0

    def is_due(self) -> bool:
        if (newest := self._store.customers.newest()) != self._newest:
            self._newest, self._quiet_at = newest, time.monotonic() + QUIET_SECONDS
        quiet = time.monotonic() > self._quiet_at
        return self._done < newest and quiet and self._store.sharing.group is not None

    def run(self, cancelled: Callable[[], bool]) -> None:
        while self.is_due() and not cancelled():
            newest = self._newest
            self._done, owner = self._store.traces.next_untraced(self._done) or (newest, b"")
            for enrolment in self._store.customers.readable(owner):
                if can_read(enrolment.modality):
                    with suppress(CaptureError, DamagedError, EnrolmentError):
                        self._templates.prepare(enrolment)
                        self._store.current_traces(owner)
