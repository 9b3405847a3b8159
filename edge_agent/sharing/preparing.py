"""Make the templates and traces of customers who came from other tills, when there is time.

A payment does this for its own customer when it must, so this only saves it the time.
"""

from contextlib import suppress

from edge_agent.errors import CaptureError, DamagedError, EnrolmentError
from edge_agent.store.store import can_read
from edge_agent.till.templates import Templates
from edge_agent.till.verifier import Verifier


class Preparer:
    def __init__(self, till: Verifier):
        self._store, self._templates, self._last = till.store, Templates(till.store, till.models), 0

    def step(self) -> bool:
        """One customer. False if there was none."""
        self._last, owner = self._store.traces.next_untraced(after=self._last)
        for enrolment in self._store.customers.readable(owner) if owner else ():
            if can_read(enrolment.modality):
                with suppress(CaptureError, DamagedError, EnrolmentError):
                    self._templates.prepare(enrolment)
                    self._store.current_traces(enrolment.owner)
        return bool(owner)
