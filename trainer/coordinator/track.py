"""The coordinator's work on one model: serve its releases, and move its rounds along."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import closing

from broker.protocol.messages import Assignment, Confirmation, Grant, Outcome, Standing, Status
from broker.protocol.transfer import Upload
from edge_agent.release.spec import Model
from trainer.coordinator import surveys
from trainer.coordinator.collector import Collector
from trainer.coordinator.field import enough_of
from trainer.coordinator.ledger import Ledger, OpenRound, ReleaseEntry, Summary
from trainer.coordinator.rollout import canaries, targets
from trainer.coordinator.roster import Roster
from trainer.coordinator.round_model import RoundModel
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.surveys import REST, Schedule
from trainer.coordinator.watch import Watch

log = logging.getLogger(__name__)

GATHER_SECONDS = 1.0
"""Seconds from being able to invite to inviting, so that others have time to connect."""
RECENT_ROUNDS = 3
QUORUM_PATIENCE = 5.0
"""Seconds below the quorum before the first warning. Each further one waits twice as long."""
LONGEST_QUIET = 3600.0
MAX_NUMBER_JUMP = 100_000  # so that a lying till cannot use up the release numbers


class Track:
    """With no `rounds` it only serves the releases that the ledger has, if any."""

    def __init__(self, roster: Roster, ledger: Ledger, rounds: Rounds | None, chunk_bytes: int):
        self._roster, self.ledger, self.rounds = roster, ledger, rounds
        self._chunk_bytes, self.watch = chunk_bytes, Watch(roster, ledger)
        self._sent: RoundModel | None = None
        self._unchanged, self._stable_model = False, ""
        self._interval = rounds.settings.interval if rounds else 0.0
        self.stable: ReleaseEntry | None = None
        self.newest: ReleaseEntry | None = None
        self.canaries: set[str] = set()
        self.collector: Collector | None = None
        self.history: list[Summary] = []
        """Of the rounds of training."""
        self._recent: list[Summary] = []  # surveys too
        self._concluding: Future[None] | None = None
        self._schedule: Schedule | None = None
        self._uploads: dict[tuple[int, str], Upload] = {}
        self._populations: dict[tuple[int, str], str] = {}
        self._trainable = True
        self._revision = -1
        self._highest = 0
        self._quorate_since: float | None = None
        self._able_since: float | None = None
        self._warn_at: float | None = None
        self._quiet = QUORUM_PATIENCE
        for summary in ledger.history():
            self._remember(summary)
        # A restart does not cut the interval short, and a wrong clock cannot lengthen it.
        rested = max(time.time() - self.history[-1].ended_at, 0) if self.history else float("inf")
        self._next_round_at = time.monotonic() + max(self._interval - rested, 0)

    # What a till hears and is told

    def standing(self, status: Status) -> Standing | None:
        return status.second if self.ledger.second else status

    def standings(self) -> dict[str, Standing]:
        """Of the tills that are online and take this model."""
        online = ((n, self.standing(t.status)) for n, t in self._roster.tills.items() if t.online)
        return {name: standing for name, standing in online if standing}

    def hear(self, till: str, standing: Standing) -> None:
        if self._highest < standing.release <= self._highest + MAX_NUMBER_JUMP:
            log.warning(
                "%s holds release %d, which this coordinator never issued: was it restored from "
                "a backup? The till keeps that release until the next one",
                till,
                standing.release,
            )
            self._highest = standing.release
            self.ledger.number_above(standing.release)
        self.watch.hear(till, standing)
        if standing.offer and self.collector:
            self.collector.hear(till, standing.offer)

    def assignment(self, till: str, standing: Standing) -> Assignment:
        collector, number = self.collector, self.target(till)
        return Assignment(
            grant=Grant(number, self._release(till, number).blob) if number else None,
            round=collector.invitation if collector and collector.awaits(till) else None,
            confirmation=self._confirmation(till, standing),
        )

    def target(self, till: str) -> int:
        """The number of the release that it should run, or 0 if there is none."""
        entry = self.newest if till in self.canaries else self.stable
        return entry.number if entry else 0

    def uploads(self, till: str) -> Iterator[Upload]:
        """What it may fetch."""
        if number := self.target(till):
            yield self._release(till, number)
        if self.collector and self.collector.awaits(till):
            yield from self.collector.sent.uploads

    def needs(self) -> Iterator[Upload]:
        """What each till is about to ask for, as far as the coordinator can tell."""
        for till, standing in self.standings().items():
            if number := self.target(till):
                release = self._release(till, number)
                if release.blob.digest != standing.release_digest and not standing.problem:
                    yield release
            if self.collector and self.collector.awaits(till) and not self._unchanged:
                yield self.collector.sent.uploads[0]

    def _release(self, till: str, number: int) -> Upload:
        return self._uploads[number, self._populations.get((number, till), REST)]

    def _confirmation(self, till: str, standing: Standing) -> Confirmation | None:
        if not standing.offer:
            return None
        answered, collector = standing.offer.round, self.collector
        if collector and collector.round.id == answered:
            if collector.awaits(till):
                return None
            outcomes = collector.outcomes
        else:
            outcomes = next((s.outcomes for s in self._recent if s.id == answered), {})
        return Confirmation(answered, outcomes.get(till, Outcome.LATE))

    # Following the ledger

    def refresh(self) -> bool:
        """Take in what another connection wrote: a round's conclusion, or an operator's command.

        True if there was any, so that the tills need new orders.
        """
        if self._concluding and self._concluding.done():
            finished, self._concluding = self._concluding, None
            finished.result()
        ledger = self.ledger
        ruled = self.watch.look(self.standings)
        if self._revision == (revision := ledger.revision) and not ruled:
            return False
        self._revision = revision
        with ledger.snapshot():
            if ledger.releases():
                before, (self.stable, self.newest) = self.stable, targets(ledger)
                if self.stable != before:
                    self._stable_model = surveys.key_of(ledger.release(self.stable.number))
                self._load_releases({self.stable.number, self.newest.number})
                if self.rounds:
                    self._schedule, network = (
                        Schedule(ledger),
                        self.rounds.model(ledger).spec.network,
                    )
                    self._trainable = network.traits.learner is not None
            self.canaries, self._highest = set(canaries(ledger)), ledger.highest_number()
            if unknown := [name for name in ledger.canaries() if not self._roster.admitted(name)]:
                log.warning("these canaries are not in the fleet: %s", ", ".join(sorted(unknown)))
            for summary in ledger.history(after=self._last_number):
                self._remember(summary)
                if not summary.survey:
                    self._next_round_at = time.monotonic() + self._interval
                say = log.info if summary.completed else log.warning
                answers = "reports" if summary.survey else "updates"
                say("%s, %d %s: %s", summary.title, summary.accepted, answers, summary.note)
            self._follow(ledger.open_round())
        return True

    def _load_releases(self, numbers: set[int]) -> None:
        self._uploads = {key: held for key, held in self._uploads.items() if key[0] in numbers}
        self._populations = {k: name for k, name in self._populations.items() if k[0] in numbers}
        size = self._chunk_bytes
        for number in numbers - {number for number, _ in self._uploads}:
            self._uploads[number, REST] = Upload(self.ledger.release_data(number), size)
            for variant in self.ledger.variants(number):
                self._uploads[number, variant.population] = Upload(variant.release, size)
                self._populations |= {(number, t): variant.population for t in variant.tills}

    @property
    def _last_number(self) -> int:
        return self._recent[-1].number if self._recent else 0

    def _remember(self, summary: Summary) -> None:
        """Only a recent round is asked for a confirmation, so an older one needs no names."""
        self._recent = [*self._recent[-2 * RECENT_ROUNDS :], summary]
        if not summary.survey:
            self.history.append(summary)
            if len(self.history) > RECENT_ROUNDS:
                self.history[-RECENT_ROUNDS - 1] = self.history[-RECENT_ROUNDS - 1].without_names()

    def _follow(self, round: OpenRound | None) -> None:
        if round is None or self.rounds is None:
            self.collector = None
        elif not self.collector or self.collector.round != round:
            if round.survey is None:
                self.collector = Collector(
                    self.ledger, round, self._send(self.rounds.model(self.ledger), round)
                )
            else:
                model = surveys.subject_of(self.ledger, round).model
                kinds = model.spec.frontend.KINDS
                self.collector = Collector(self.ledger, round, self._send(model, round), kinds)
            log.info("%s is open to %d tills", round.title, len(round.invited))

    def _send(self, model: Model, round: OpenRound) -> RoundModel:
        """Exactly, if it is to be measured or if tills have it already. Otherwise as a change."""
        last, whole = self._sent, RoundModel(model, self._chunk_bytes)
        released = whole.whole.blob.digest == self._stable_model
        self._unchanged = released or bool(last and last.whole.blob == whole.whole.blob)
        exact = self._unchanged or round.survey is not None or not round.settings.training.quantised
        self._sent = whole if exact else RoundModel(model, self._chunk_bytes, last)
        return self._sent

    # Rounds

    @property
    def busy(self) -> bool:
        """A round is open, or its model has yet to be judged."""
        return bool(self.collector or (self._schedule and self._schedule.has_candidate))

    @property
    def next_stage_due(self) -> bool:
        """A round is ready for its next stage, which should not wait for the tick."""
        if self._concluding:
            return self._concluding.done()
        return bool(self.collector and not self.collector.closed and self.collector.due)

    def advance(self, worker: Executor, wake: Callable[[], None]) -> bool:
        """True if a round has begun, so that the tills need new orders."""
        if self._concluding or self.rounds is None or self._schedule is None:
            return False
        if self.collector:
            if self.collector.due:
                self.collector.closed = True
                self._concluding = worker.submit(self._conclude, self.rounds, self.collector.round)
                self._concluding.add_done_callback(lambda _: wake())
            return False
        now, able = time.monotonic(), self.able()
        panel = self._schedule.panel([till for till, its in able.items() if its.measures])
        if (subject := self._schedule.due(panel)) is None:
            self._able_since = None
            return self._train(self.rounds, able, now)
        self._able_since = self._able_since or now
        return now >= self._able_since + GATHER_SECONDS and self._survey(
            self.rounds, subject, panel
        )

    def able(self) -> dict[str, Standing]:
        """Those that may be invited."""
        tills = self._roster.tills
        return {name: its for name, its in self.standings().items() if not tills[name].cloned}

    def _survey(self, rounds: Rounds, subject: int, panel: list[str]) -> bool:
        admitted, fleet = self._roster.admitted, self._roster.size()

        def begin(number: int) -> OpenRound:
            self.ledger.forget_reports_of([t for t in self.ledger.reporters() if not admitted(t)])
            invited = list(filter(admitted, panel))
            return surveys.begin(self.ledger, number, subject, invited, rounds.settings, fleet)

        return self._begin(begin)

    def _train(self, rounds: Rounds, able: dict[str, Standing], now: float) -> bool:
        settings, lacking = rounds.settings, self._lacking(rounds, able)
        self._quorate_since = None if lacking else self._quorate_since or now
        if now < self._next_round_at:
            return False
        if self._quorate_since is None:
            self._warn_of_quorum(now)
            return False
        self._warn_at, self._quiet = None, QUORUM_PATIENCE
        # Made-up imitations teach little, and would dilute what real ones teach.
        ready = [till for till, its in able.items() if its.ready and its.drilled]
        if len(ready) < settings.quorum:
            ready = [till for till, its in able.items() if its.ready]
        if len(ready) < settings.tills and now < self._quorate_since + GATHER_SECONDS:
            return False
        ready = list(filter(self._roster.admitted, ready))
        done = sum(summary.completed for summary in self.history)
        return len(ready) >= settings.quorum and self._begin(
            lambda number: rounds.begin(self.ledger, number, ready, done)
        )

    def _lacking(self, rounds: Rounds, able: dict[str, Standing]) -> str | None:
        """Why no round of training can begin."""
        if not self._trainable:
            return "surveying only: tills cannot train this network"
        settings, ready = rounds.settings, sum(its.ready for its in able.values())
        if ready < settings.quorum:
            online = self.standings().values()
            return (
                f"waiting for a quorum: {ready} of {settings.quorum} tills are ready; "
                f"{len(online)} are online, of which {sum(not its.ready for its in online)} "
                "lack customers who agreed, and drills"
            )
        measuring = sum(its.measures for its in able.values())
        if not rounds.volunteers and measuring < (least := self._least(rounds)):
            return (
                f"waiting for drills: with no volunteers, {least} tills must judge; {measuring} can"
            )
        return None

    def _least(self, rounds: Rounds) -> int:
        return rounds.settings.least_tills or enough_of(len(self._roster.tills))

    def _begin(self, begin: Callable[[int], OpenRound]) -> bool:
        with self.ledger.transaction():
            if self._revision != self.ledger.revision:
                return False
            self._follow(begin(self._last_number + 1))
        return True

    def _warn_of_quorum(self, now: float) -> None:
        self._warn_at = self._warn_at or now + self._quiet
        if now >= self._warn_at:
            log.warning("no round can begin: %s", self.doing)
            self._warn_at, self._quiet = None, min(2 * self._quiet, LONGEST_QUIET)

    def _conclude(self, rounds: Rounds, round: OpenRound) -> None:
        """In the worker, with its own connection, so that the loop goes on serving releases."""
        with closing(Ledger(self.ledger.path.parent, second=self.ledger.second)) as ledger:
            rounds.conclude(ledger, round)

    @property
    def all_current(self) -> bool:
        standings = self.standings().items()
        return all(its.release >= self.target(till) or its.problem for till, its in standings)

    @property
    def doing(self) -> str:
        if self.rounds is None:
            return (
                "relaying for the groups; with no --model, --corpus or --drills it runs no rounds"
            )
        if (collector := self.collector) and collector.closed:
            return f"{collector.round.title}: combining the answers, and judging"
        if collector:
            answers = f"{len(collector.outcomes)} of {len(collector.round.invited)}"
            return f"{collector.round.title}: {answers} tills have answered"
        if time.monotonic() < self._next_round_at:
            return "resting between rounds"
        return self._lacking(self.rounds, self.able()) or "inviting tills"
