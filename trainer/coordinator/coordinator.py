"""The coordinator's loop: answer the tills, and move the rounds along."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from broker.protocol.credentials import serial_of, to_pem
from broker.protocol.link import FULL_BACKLOG
from broker.protocol.messages import Confirmation, Grant, Orders, Outcome, Status, Want
from broker.protocol.topics import Channel
from broker.protocol.transfer import Upload
from trainer.coordinator.collector import Collector
from trainer.coordinator.gate import OVERALL
from trainer.coordinator.hub import Hub
from trainer.coordinator.ledger import Ledger, OpenRound, ReleaseEntry, Summary
from trainer.coordinator.monitor import Snapshot
from trainer.coordinator.rollout import targets
from trainer.coordinator.rounds import Rounds

log = logging.getLogger(__name__)

TICK = 0.1
GATHER_SECONDS = 1.0
"""Seconds from reaching the quorum to inviting, so that others have time to connect."""
LINGER_SECONDS = 30.0
"""After the last round, how long it stays for tills to fetch the release."""
RECENT_ROUNDS = 3
QUORUM_PATIENCE = 5.0
"""Seconds below the quorum before the first warning. Each further one waits twice as long."""
LONGEST_QUIET = 3600.0
MAX_NUMBER_JUMP = 100_000  # so that a lying till cannot use up the release numbers


class Coordinator:
    """`ledger` must have been through `Rounds.prepare`.

    With no `rounds` it only answers the tills, and serves the releases that it has, if any.
    """

    def __init__(self, hub: Hub, ledger: Ledger, rounds: Rounds | None):
        self._ledger, self._rounds = ledger, rounds
        self._roster, self._wire, self._relaying = hub.roster, hub.wire, hub.relaying
        self._interval = rounds.settings.interval if rounds else 0.0
        self._stable: ReleaseEntry | None = None
        self._newest: ReleaseEntry | None = None
        self._collector: Collector | None = None
        self._concluding: Future[None] | None = None
        self._uploads: dict[int, Upload] = {}
        self._wants: dict[str, Want] = {}
        self._revision = -1
        self._highest = 0
        self._quorate_since: float | None = None
        self._next_tick = 0.0
        self._warn_at: float | None = None
        self._quiet = QUORUM_PATIENCE
        self.history: list[Summary] = []
        for summary in ledger.history():
            self._remember(summary)
        self._refresh()
        # A restart does not cut the interval short, and a wrong clock cannot lengthen it.
        rested = max(time.time() - self.history[-1].ended_at, 0) if self.history else float("inf")
        self._next_round_at = time.monotonic() + max(self._interval - rested, 0)
        self.snapshot = self._snapshot()
        """For other threads to read."""

    def run(
        self,
        stop: threading.Event,
        until: Callable[[list[Summary]], bool] = lambda _: False,
    ) -> None:
        """Go on until `stop`, or until the history satisfies `until` and the tills are current."""
        leave_at = None
        with ThreadPoolExecutor(1) as worker:
            while not stop.is_set():
                self._exchange()
                if time.monotonic() < self._next_tick and not self._next_stage_due:
                    continue
                self._next_tick = time.monotonic() + TICK
                if self._relaying.done():
                    self._relaying.result()
                self._refresh()
                if self._collector or not until(self.history):
                    self._advance(worker)
                else:
                    leave_at = leave_at or time.monotonic() + LINGER_SECONDS
                    if self._all_current() or time.monotonic() > leave_at:
                        break
                self.snapshot = self._snapshot()
        self.snapshot = self._snapshot()

    @property
    def _next_stage_due(self) -> bool:
        """A round is ready for its next stage, which should not wait for the tick."""
        if self._concluding:
            return self._concluding.done()
        return bool(self._collector and not self._collector.closed and self._collector.due)

    def _exchange(self) -> None:
        match self._wire.receive(TICK):
            case till, Status() as status:
                self._hear(till, status)
            case till, Want() as want:
                self._wants[till] = want
            case till, bytes() as chunk:
                if self._collector and self._collector.take(till, chunk):
                    self._send_orders(till)
        for till, want in self._collector.wants() if self._collector else ():
            self._wire.send(till, Channel.WANT, want)
        self._serve()

    def _serve(self) -> None:
        """As fast as the broker takes chunks: a whole fleet's at once would overflow the queue."""
        while self._wants and self._wire.link.backlog < FULL_BACKLOG:
            want = self._wants.pop(till := next(iter(self._wants)))
            invited = self._collector and self._collector.awaits(till)
            model = [self._collector.model] if self._collector and invited else []
            release = [self._uploads[number]] if (number := self._target(till)) else []
            for upload in (*release, *model):
                self._wire.send_chunks(till, upload.answer(want))

    def _hear(self, till: str, status: Status) -> None:
        if not self._roster.hear(till, status):
            return
        if self._highest < status.release <= self._highest + MAX_NUMBER_JUMP:
            log.warning(
                "%s holds release %d, which this coordinator never issued: was it restored from "
                "a backup? The till keeps that release until the next one",
                till,
                status.release,
            )
            self._highest = status.release
            self._ledger.number_above(status.release)
        if status.offer and self._collector:
            self._collector.hear(till, status.offer)
        self._send_orders(till)

    def _send_orders(self, till: str) -> None:
        heard = self._roster.tills.get(till)
        if not (heard and heard.online and self._roster.admitted(till)):
            return
        status, collector, number = heard.status, self._collector, self._target(till)
        certificate = self._roster.certificate(till)
        outdated = status.certificate != serial_of(certificate)
        orders = Orders(
            status.instance,
            (status.connection, status.sequence, time.time_ns()),
            Grant(number, self._uploads[number].blob) if number else None,
            collector.invitation if collector and collector.awaits(till) else None,
            self._confirmation(till, status),
            to_pem(certificate).decode() if outdated else None,
        )
        self._wire.send(till, Channel.ORDERS, orders)

    def _confirmation(self, till: str, status: Status) -> Confirmation | None:
        if not status.offer:
            return None
        answered, collector = status.offer.round, self._collector
        if collector and collector.round.id == answered:
            if collector.awaits(till):
                return None
            outcomes = collector.outcomes
        else:
            outcomes = next((s.outcomes for s in reversed(self.history) if s.id == answered), {})
        return Confirmation(answered, outcomes.get(till, Outcome.LATE))

    def _target(self, till: str) -> int:
        """The number of the release that it should run, or 0 if there is none."""
        entry = self._newest if till in self._canaries else self._stable
        return entry.number if entry else 0

    def _refresh(self) -> None:
        """Take in what another connection wrote: a round's conclusion, or an operator's command."""
        if self._concluding and self._concluding.done():
            finished, self._concluding = self._concluding, None
            finished.result()
        ledger = self._ledger
        if self._revision == (revision := ledger.revision):
            return
        self._revision = revision
        with ledger.transaction():
            if ledger.releases():
                self._stable, self._newest = targets(ledger)
            self._canaries, self._highest = set(ledger.canaries()), ledger.highest_number()
            if unknown := [name for name in self._canaries if not self._roster.admitted(name)]:
                log.warning("these canaries are not in the fleet: %s", ", ".join(sorted(unknown)))
            self._uploads = {
                number: self._uploads.get(number) or Upload(ledger.release_data(number))
                for number in {entry.number for entry in (self._stable, self._newest) if entry}
            }
            for summary in ledger.history(after=self.history[-1].number if self.history else 0):
                self._remember(summary)
                self._next_round_at = time.monotonic() + self._interval
                say = log.info if summary.completed else log.warning
                say("round %d, %d updates: %s", summary.number, summary.accepted, summary.note)
            self._follow(ledger.open_round())

    def _remember(self, summary: Summary) -> None:
        """Only a recent round is asked for a confirmation, so an older one needs no names."""
        self.history.append(summary)
        if len(self.history) > RECENT_ROUNDS:
            self.history[-RECENT_ROUNDS - 1] = self.history[-RECENT_ROUNDS - 1].without_names()

    def _follow(self, round: OpenRound | None) -> None:
        if round is None or self._rounds is None:
            self._collector = None
        elif not self._collector or self._collector.round != round:
            self._collector = Collector(self._ledger, round, self._rounds.model(self._ledger))
            log.info("round %d is open to %d tills", round.number, len(round.invited))
        for till in list(self._roster.tills):
            self._send_orders(till)

    def _advance(self, worker: ThreadPoolExecutor) -> None:
        if self._concluding or self._rounds is None:
            return
        if self._collector:
            if self._collector.due:
                self._collector.closed = True
                self._concluding = worker.submit(
                    self._conclude, self._rounds, self._collector.round
                )
                self._concluding.add_done_callback(lambda _: self._wire.link.wake())
            return
        now, settings, ready = time.monotonic(), self._rounds.settings, self._roster.ready()
        self._quorate_since = (
            (self._quorate_since or now) if len(ready) >= settings.quorum else None
        )
        if now < self._next_round_at:
            return
        if self._quorate_since is None:
            self._warn_of_quorum(now)
            return
        self._warn_at, self._quiet = None, QUORUM_PATIENCE
        if len(ready) >= settings.tills or now >= self._quorate_since + GATHER_SECONDS:
            ready = [till for till in ready if self._roster.admitted(till)]
            if len(ready) >= settings.quorum:
                with self._ledger.transaction():
                    if self._revision != self._ledger.revision:
                        return
                    number = self.history[-1].number + 1 if self.history else 1
                    round = self._rounds.begin(self._ledger, number, ready)
                self._follow(round)

    def _warn_of_quorum(self, now: float) -> None:
        self._warn_at = self._warn_at or now + self._quiet
        if now >= self._warn_at:
            log.warning("no round can begin: %s", self.snapshot.doing)
            self._warn_at, self._quiet = None, min(2 * self._quiet, LONGEST_QUIET)

    def _conclude(self, rounds: Rounds, round: OpenRound) -> None:
        """In the worker, with its own connection, so that the loop goes on serving releases."""
        with closing(Ledger(self._ledger.path.parent)) as ledger:
            rounds.conclude(ledger, round)

    def _all_current(self) -> bool:
        return all(
            till.status.release >= self._target(name) or till.status.problem or not till.online
            for name, till in self._roster.tills.items()
        )

    def _snapshot(self) -> Snapshot:
        tills, collector = self._roster.tills.values(), self._collector
        online, ready = [till for till in tills if till.online], len(self._roster.ready())
        if not self._wire.link.connection:
            doing = self._wire.link.trouble or "connecting to the broker"
        elif self._rounds is None:
            doing = "relaying for the groups; with no --corpus it runs no rounds"
        elif collector and collector.closed:
            doing = f"round {collector.round.number}: training on the volunteers, and judging"
        elif collector:
            answers = f"{len(collector.outcomes)} of {len(collector.round.invited)}"
            doing = f"round {collector.round.number}: {answers} tills have answered"
        elif time.monotonic() < self._next_round_at:
            doing = "resting between rounds"
        else:
            doing = (
                f"waiting for a quorum: {ready} of {self._rounds.settings.quorum} tills are ready; "
                f"{len(online)} are online, of which "
                f"{sum(not till.status.ready for till in online)} lack customers who agreed"
            )
        return Snapshot(
            doing,
            connected=bool(self._wire.link.connection),
            tills={
                "online": len(online),
                "offline": len(tills) - len(online),
                "ready": ready,
                "cloned": sum(till.cloned for till in tills),
                "troubled": sum(till.status.problem is not None for till in online),
            },
            quorum=self._rounds.settings.quorum if self._rounds else None,
            tills_by_release=Counter(till.status.release for till in online),
            release=self._stable.number if self._stable else None,
            error=self._stable.errors[OVERALL] if self._stable else None,
            ignored=self._wire.ignored,
            history=tuple(self.history),
        )
