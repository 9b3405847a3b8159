"""The hub: its one connection to the broker, and the relay that runs beside the coordinator."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from broker.fleet.folder import Folder
from trainer.coordinator.roster import Roster
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.sharing.intake import Limits
from trainer.coordinator.sharing.overview import GroupState, Overview
from trainer.coordinator.sharing.relay import Relay
from trainer.coordinator.sharing.store import RecordStore
from trainer.coordinator.signed_link import SignedLink

DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class Hub:
    roster: Roster
    wire: SignedLink
    relaying: Future[None]
    """Done only if the relay has failed."""
    fleet: Folder
    state: Path

    def groups(self) -> list[GroupState]:
        """For any thread."""
        with closing(RecordStore(self.state)) as store:
            return Overview(Admissions(self.fleet), store).groups()


@contextmanager
def open_hub(fleet: Folder, state: Path, limits: Limits = DEFAULT_LIMITS) -> Iterator[Hub]:
    """The groups share from here on, even while a coordinator is still measuring its model."""
    roster, stop = Roster(fleet), threading.Event()
    wire = SignedLink(fleet, roster)
    with closing(RecordStore(state, create=True)) as store:
        relay = Relay(wire, roster, Admissions(fleet), store, limits)
        with wire.link, ThreadPoolExecutor(1, "relay") as thread:
            try:
                yield Hub(roster, wire, thread.submit(relay.run, stop), fleet, state)
            finally:
                stop.set()
