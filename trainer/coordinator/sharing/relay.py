"""The relay's loop: answer the tills in turn, and nudge those that have something to fetch."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from broker.protocol.link import FULL_BACKLOG
from broker.protocol.sharing import CHANNEL, Assembly, Cursor, Nudge, Sync
from broker.protocol.topics import parse_topic
from broker.support.errors import ProtocolError, TillsignError
from trainer.coordinator.roster import Roster
from trainer.coordinator.sharing.admissions import Admissions, Member
from trainer.coordinator.sharing.answers import Answers
from trainer.coordinator.sharing.intake import Limits
from trainer.coordinator.sharing.store import Progress, RecordStore
from trainer.coordinator.signed_link import SignedLink, complain_once

log = logging.getLogger(__name__)

TICK = 0.1
SURVEY_SECONDS = 0.5
"""How often it reads the admissions, and writes the tills' progress."""
REMIND_SECONDS = 2.0
"""A till that has not said that it is level is nudged again after this long."""
QUIET_SECONDS = 60.0
MAX_REPEATS, MUTE_SECONDS = 4, 2.0
"""A till that asks this often without waiting for the answer is not heard for a while."""
BACKLOG = 2 * FULL_BACKLOG
"""Above the chunks' limit, so that a release on its way to the fleet holds up no erasure."""


class Relay:
    """It has a thread of its own, so that no round or gate delays it."""

    def __init__(
        self,
        wire: SignedLink,
        roster: Roster,
        admissions: Admissions,
        store: RecordStore,
        limits: Limits,
    ):
        self._wire, self._roster, self._admissions, self._store = wire, roster, admissions, store
        self._answers = Answers(admissions, store, limits)
        self._assemblies: dict[str, Assembly] = {}
        self._asking: dict[str, bytes] = {}
        """Each till's newest request, in the order of their turns."""
        self._repeats: Counter[str] = Counter()
        self._muted_until: dict[str, float] = {}
        self._lock, self._arrived = threading.Lock(), threading.Event()
        self._members: dict[str, Member] = {}
        self._holding: set[str] = set()
        self._told: dict[str, tuple[object, float]] = {}
        self._nudge_at = self._survey_at = 0.0
        self._complain_at = 0.0
        wire.link.divert(CHANNEL, self._collect)

    def _collect(self, topic: str, piece: bytes) -> None:
        """In the link's thread. However much a till sends, it takes up one place in the line."""
        till = parse_topic(topic)[0]
        if time.monotonic() < self._muted_until.get(till, 0):
            return
        if till not in self._assemblies:
            with suppress(ProtocolError):
                self._roster.on_file(till)
                self._assemblies[till] = Assembly()
        if till in self._assemblies and (message := self._assemblies[till].take(piece)):
            with self._lock:
                self._repeats[till] = self._repeats[till] + 1 if till in self._asking else 0
                self._asking[till] = message
            self._arrived.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._arrived.clear()
            if time.monotonic() >= self._survey_at:
                self._survey_at = time.monotonic() + SURVEY_SECONDS
                self._attempt(self._survey)
            if self._wire.link.backlog >= BACKLOG and self._wire.link.connection:
                stop.wait(0.005)
            elif time.monotonic() >= self._nudge_at:
                self._attempt(self._nudge)
                self._nudge_at = time.monotonic() + TICK
            elif self._asking:
                self._attempt(self._answer)
            else:
                self._arrived.wait(self._nudge_at - time.monotonic())
        self._attempt(self._answers.save)

    def _attempt(self, step: Callable[[], None]) -> None:
        """A full disk or a missing file may pass, and the tills ask again."""
        try:
            step()
        except (TillsignError, OSError) as error:
            if time.monotonic() >= self._complain_at:
                log.error("sharing is held up: %s", error)
                self._complain_at = time.monotonic() + QUIET_SECONDS

    def _answer(self) -> None:
        with self._lock:
            message = self._asking.pop(till := next(iter(self._asking)))
            repeats = self._repeats[till]
        if repeats > MAX_REPEATS:
            self._muted_until[till] = time.monotonic() + MUTE_SECONDS
            complain_once(till, "it floods the hub with requests")
            return
        if (sync := self._wire.open(till, CHANNEL, message, Sync)) is None:
            return
        member = self._admissions.member(till)
        page = self._answers.answer(member, sync)
        self._answers.flush_deletions()
        self._wire.send_in_pieces(till, CHANNEL, page)
        if member:
            self._members[till] = member
            self._told[till] = self._news(member, {}), time.monotonic()

    def _survey(self) -> None:
        self._members = self._admissions.members()
        self._holding = {t for t, m in self._members.items() if self._answers.intake.holding(m)}
        for till, member in self._members.items():
            heard, noted = self._roster.tills.get(till), self._answers.progress.get(till)
            named = noted and noted.key == member.key and not noted.shares
            if heard and heard.online and heard.status.needs_upgrade and not named:
                log.warning("%s is in a group, but cannot share until it is upgraded", till)
                self._answers.note(till, Progress(member.key, shares=False))
        self._answers.flush_deletions()
        self._answers.save()

    def _nudge(self) -> None:
        heads: dict[str, int] = {}
        for till, member in self._members.items() if self._wire.link.connection else ():
            if till in self._asking or not self._listens(till):
                continue
            news, (told, at) = self._news(member, heads), self._told.get(till, (None, 0.0))
            overdue = time.monotonic() > at + REMIND_SECONDS
            if news != told or (overdue and not self._level(member, heads)):
                self._wire.send_in_pieces(till, CHANNEL, Nudge())
                self._told[till] = news, time.monotonic()

    def _listens(self, till: str) -> bool:
        """While the coordinator loads its volunteers, no status is heard."""
        if heard := self._roster.tills.get(till):
            return heard.online and not heard.status.needs_upgrade
        return till in self._answers.progress and self._answers.progress[till].shares

    def _news(self, till: Member, heads: dict[str, int]) -> object:
        """Whatever calls for a nudge when it changes."""
        heard = self._roster.tills.get(till.name)
        instance = heard and heard.status.instance
        return till.admission.number, self._head(till, heads), till.name in self._holding, instance

    def _level(self, till: Member, heads: dict[str, int]) -> bool:
        said, head = self._answers.progress.get(till.name), self._head(till, heads)
        level = till.admission.number, Cursor(head, head)
        return said is not None and (said.admission, said.cursor) == level

    def _head(self, till: Member, heads: dict[str, int]) -> int:
        if till.group and till.group not in heads:
            heads[till.group] = self._store.head(till.group).sequence
        return heads[till.group] if till.group else 0
