"""The coordinator's loop: answer the tills, and give each model's track its turn."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor

from msgspec.structs import asdict

from broker.protocol.credentials import serial_of, to_pem
from broker.protocol.link import FULL_BACKLOG
from broker.protocol.messages import Orders, Status, Want
from broker.protocol.topics import Channel
from trainer.coordinator.gate import OVERALL
from trainer.coordinator.hub import Hub
from trainer.coordinator.ledger import Ledger, Summary
from trainer.coordinator.monitor import Snapshot
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.track import Track

TICK = 0.1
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
        self.tracks = [Track(hub.roster, *its) for its in ((ledger, rounds), second) if its]
        self._running = [track for track in self.tracks if track.rounds] or self.tracks[:1]
        self._wants: dict[tuple[str, str], Want] = {}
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
                self._next_tick = time.monotonic() + TICK
                if self._relaying.done():
                    self._relaying.result()
                self._refresh()
                if not self._advance(worker, until):
                    leave_at = leave_at or time.monotonic() + LINGER_SECONDS
                    if self._all_current() or time.monotonic() > leave_at:
                        break
                self.snapshot = self._snapshot()
        self.snapshot = self._snapshot()

    def _exchange(self) -> None:
        collectors = [track.collector for track in self.tracks if track.collector]
        match self._wire.receive(TICK):
            case till, Status() as status:
                self._hear(till, status)
            case till, Want() as want:
                self._queue(till, want)
            case till, bytes() as chunk:
                if any(collector.take(till, chunk) for collector in collectors):
                    self._send_orders(till)
        for collector in collectors:
            for till, want in collector.wants():
                self._wire.send(till, Channel.WANT, want)
        self._serve()

    def _queue(self, till: str, want: Want) -> None:
        """One for each blob that the till may fetch, so that no till can fill the queue."""
        if any(u.blob.digest == want.digest for track in self.tracks for u in track.uploads(till)):
            self._wants[till, want.digest] = want

    def _serve(self) -> None:
        """As fast as the broker takes chunks: a whole fleet's at once would overflow the queue."""
        while self._wants and self._wire.link.backlog < FULL_BACKLOG:
            till, _ = key = next(iter(self._wants))
            want = self._wants.pop(key)
            for upload in (upload for track in self.tracks for upload in track.uploads(till)):
                self._wire.send_chunks(till, upload.answer(want))

    def _hear(self, till: str, status: Status) -> None:
        if not self._roster.hear(till, status):
            return
        for track in self.tracks:
            if standing := track.standing(status):
                track.hear(till, standing)
        self._send_orders(till)

    def _send_orders(self, till: str) -> None:
        heard = self._roster.tills.get(till)
        if not (heard and heard.online and self._roster.admitted(till)):
            return
        status, certificate = heard.status, self._roster.certificate(till)
        first, *second = (
            track.assignment(till, standing)
            for track in self.tracks
            if (standing := track.standing(status))
        )
        outdated = status.certificate != serial_of(certificate)
        orders = Orders(
            status.instance,
            (status.connection, status.sequence, time.time_ns()),
            to_pem(certificate).decode() if outdated else None,
            second[0] if second else None,
            **asdict(first),
        )
        self._wire.send(till, Channel.ORDERS, orders)

    def _send_all_orders(self) -> None:
        for till in list(self._roster.tills):
            self._send_orders(till)

    def _refresh(self) -> None:
        if sum(track.refresh() for track in self.tracks):
            self._send_all_orders()

    def _advance(self, worker: Executor, until: Until) -> bool:
        """False once every track is done."""
        going = [track for track in self._running if track.busy or not until(track.history)]
        if sum(track.advance(worker, self._wire.link.wake) for track in going):
            self._send_all_orders()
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
        )
