"""What the operator sees of the groups, and the one thing that they change on the hub."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache

from msgspec import Struct

from broker.protocol.sharing import Cursor
from broker.support.errors import TillsignError
from trainer.coordinator.sharing.admissions import Admissions, Member
from trainer.coordinator.sharing.store import Progress, RecordStore


class TillState(Struct, frozen=True):
    name: str
    behind: int
    """The records that it has yet to confirm."""
    erasures_behind: int
    heard_seconds_ago: int | None
    needs_upgrade: bool
    leaving: bool
    """It was moved out of the group, and has yet to act on that."""
    held: bool
    """Its erasures, replacements and fraud holds wait for the operator."""
    out_of_room: bool
    waiting: int
    """How many of its records wait, by its own word."""
    allowed: int
    """What is left of the operator's grant."""
    megabytes: float


class GroupState(Struct, frozen=True):
    name: str
    records: int
    erasures: int
    unconfirmed_erasures: int
    tills: list[TillState]


class ErasureState(Struct, frozen=True):
    erasure: str
    group: str
    by: str
    at: datetime
    unconfirmed: list[str]


class Overview:
    def __init__(self, admissions: Admissions, store: RecordStore):
        self._store, self._groups = store, [known.group for known in admissions.groups()]
        self._members, self._count = admissions.members(), cache(store.count)
        self._progress = {
            till: progress
            for till, progress in store.progress().items()
            if till in self._members and progress.key == self._members[till].key
        }

    def groups(self) -> list[GroupState]:
        states = []
        for group in self._groups:
            tills = [self._till(group.id, till) for till in self._tills(group.id)]
            erasures, others = self._count(group.id, True, 0), self._count(group.id, False, 0)
            unconfirmed = max((till.erasures_behind for till in tills), default=0)
            states.append(GroupState(group.name, erasures + others, erasures, unconfirmed, tills))
        return states

    def erasures(self, confirmed_too: bool) -> Iterator[ErasureState]:
        for group in self._groups:
            reached = {t.name: self._cursor(group.id, t).erasures for t in self._tills(group.id)}
            after = 0 if confirmed_too else min(reached.values(), default=2**62)
            for erasure in self._store.erasures(group.id, after):
                late = [till for till, sequence in reached.items() if sequence < erasure.sequence]
                at = datetime.fromtimestamp(int(erasure.at), UTC)
                yield ErasureState(erasure.subject, group.name, erasure.author, at, late)

    def _tills(self, group: str) -> list[Member]:
        """A till that was moved out holds the group's customers until it hears of that."""
        return [m for m in self._members.values() if group in (m.group, self._said(m).group)]

    def _said(self, till: Member) -> Progress:
        return self._progress.get(till.name) or Progress(till.key)

    def _cursor(self, group: str, till: Member) -> Cursor:
        said = self._said(till)
        return said.cursor if said.group == group else Cursor()

    def _till(self, group: str, till: Member) -> TillState:
        said, cursor = self._said(till), self._cursor(group, till)
        allowance = self._store.allowance(till.name, till.key)
        erasures = self._count(group, True, cursor.erasures)
        heard = till.name in self._progress and said.shares
        return TillState(
            till.name,
            behind=erasures + self._count(group, False, cursor.others),
            erasures_behind=erasures,
            heard_seconds_ago=max(int(time.time() - said.heard_at), 0) if heard else None,
            needs_upgrade=not said.shares,
            leaving=till.group != group,
            held=allowance.holding,
            out_of_room=bool(allowance.unfit_bytes),
            waiting=said.waiting,
            allowed=allowance.granted,
            megabytes=round(self._store.bytes_of(till.name) / 1e6, 1),
        )


def allow(admissions: Admissions, store: RecordStore, till: str, count: int) -> None:
    """The operator gives the count. The till's own could rise after they had looked at it."""
    if (member := admissions.member(till)) is None:
        raise TillsignError(f"{till} is in no group")
    with store.transaction():
        allowance = store.allowance(till, member.key)
        allowance.granted, allowance.holding = count, allowance.holding and not count
        store.set_allowance(till, allowance)
