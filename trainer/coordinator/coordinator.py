"""The coordinator's loop: answer the tills, and give each model's track its turn."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor

from broker.protocol.messages import Status, Want
from broker.protocol.topics import Channel
from trainer.coordinator.dispatcher import Dispatcher
from trainer.coordinator.gate import OVERALL
from trainer.coordinator.hub import Hub
from trainer.coordinator.ledger import Ledger, Summary
from trainer.coordinator.monitor import Snapshot
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.track import Track

TICK = 0.1
PACED_TICK = 0.005
TILL_TICK = 1e-4
"""A tick looks at every till, so a large fleet waits this long for each between ticks."""
LINGER_SECONDS = 30.0
"""After the last round, how long it stays for tills to fetch the release."""

Until = Callable[[list[Summary]], bool]


class Coordinator:
    """`ledger` and `rounds` are for the fleet's first model, and `second` for the other modality's.

    A ledger that has rounds must have been through `Rounds.prepare`.
    """

    def __init__(
        self,
        hub: Hub,
        ledger: Ledger,
        rounds: Rounds | None,
        second: tuple[Ledger, Rounds | None] | None = None,
    ):
        self._roster, self._wire, self._relaying = hub.roster, hub.wire, hub.relaying
        chunk_bytes, models = hub.wire.link.limits.chunk_bytes, ((ledger, rounds), second)
        self.tracks = [Track(hub.roster, *its, chunk_bytes) for its in models if its]
        self._running = [track for track in self.tracks if track.rounds] or self.tracks[:1]
        self._dispatcher = Dispatcher(hub.wire, hub.roster, self.tracks, hub.fleet)
        self._connection = 0
        self._next_tick = 0.0
        self._refresh()
        self.snapshot = self._snapshot()
        """For other threads to read."""

    def run(self, stop: threading.Event, until: Until = lambda _: False) -> None:
        """Go on until `stop`, or until each history satisfies `until` and the tills are current."""
        leave_at = None
        with ThreadPoolExecutor(1) as worker:
            while not stop.is_set():
                self._exchange()
                hurry = any(track.next_stage_due for track in self._running)
                if time.monotonic() < self._next_tick and not hurry:
                    continue
                if self._relaying.done():
                    self._relaying.result()
                self._refresh()
                if not self._advance(worker, until):
                    leave_at = leave_at or time.monotonic() + LINGER_SECONDS
                    if self._all_current() or time.monotonic() > leave_at:
                        break
                self.snapshot = self._snapshot()
                self._dispatcher.send()
                self._next_tick = time.monotonic() + max(TICK, TILL_TICK * len(self._roster.tills))
        self.snapshot = self._snapshot()

    def _exchange(self) -> None:
        collectors = [track.collector for track in self.tracks if track.collector]
        link = self._wire.link
        paced = not self._wire.inflow.free or (self._dispatcher.busy and not link.pace.free)
        match self._wire.receive(PACED_TICK if paced else TICK):
            case till, Status() as status:
                self._hear(till, status)
            case till, Want() as want:
                self._dispatcher.queue(till, want)
            case till, bytes() as chunk:
                if any(collector.take(till, chunk) for collector in collectors):
                    self._dispatcher.answer(till)
        if not link.connection or link.connection != self._connection:
            self._connection = link.connection
            # Some brokers give a wildcard subscription no retained statuses.
            self._wire.send_to_all(Channel.ROLL_CALL, b"")
            for collector in collectors:
                collector.restart_deadline()
        for collector in collectors:
            for till, want, size in collector.wants(lambda: self._wire.inflow.free):
                self._wire.ask(till, want, size)
        self._dispatcher.send()

    def _hear(self, till: str, status: Status) -> None:
        if not self._roster.hear(till, status):
            return
        for track in self.tracks:
            if standing := track.standing(status):
                track.hear(till, standing)
        self._dispatcher.answer(till)

    def _refresh(self) -> None:
        if sum(track.refresh() for track in self.tracks):
            self._dispatcher.reconsider()

    def _advance(self, worker: Executor, until: Until) -> bool:
        """False once every track is done."""
        going = [track for track in self._running if track.busy or not until(track.history)]
        if sum(track.advance(worker, self._wire.link.wake) for track in going):
            self._dispatcher.reconsider()
        return bool(going)

    def _all_current(self) -> bool:
        return all(track.all_current for track in self.tracks)

    def _snapshot(self) -> Snapshot:
        """Its figures are those of the first model that has rounds."""
        tills, track = self._roster.tills.values(), self._running[0]
        online = [till for till in tills if till.online]
        if not self._wire.link.connection:
            doing = self._wire.link.trouble or "connecting to the broker"
        elif len(self._running) > 1:
            doing = "\n".join(f"{each.ledger.modality}: {each.doing}" for each in self._running)
        else:
            doing = track.doing
        return Snapshot(
            doing,
            connected=bool(self._wire.link.connection),
            tills={
                "online": len(online),
                "offline": len(tills) - len(online),
                "ready": sum(its.ready for its in track.able().values()),
                "cloned": sum(till.cloned for till in tills),
                "troubled": sum(till.status.any_problem is not None for till in online),
            },
            quorum=track.rounds.settings.quorum if track.rounds else None,
            tills_by_release=Counter(its.release for its in track.standings().values()),
            release=track.stable.number if track.stable else None,
            error=track.stable.errors.get(OVERALL) if track.stable else None,
            ignored=self._wire.ignored,
            history=tuple(track.history),
            findings={each.ledger.second: each.watch.finding for each in self.tracks},
        )
