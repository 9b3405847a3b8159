"""The till's half of the conversation with the hub: what to ask, and what to do with the answer."""

import logging
import secrets
import time
from collections.abc import Callable
from functools import partial
from itertools import repeat

from cryptography import x509
from msgspec.structs import replace

from broker.protocol.credentials import Identity, to_pem
from broker.protocol.sharing import MAX_MARKS, PAGE_BYTES, Cursor, Entry, Fate, Mark, Page, Sync
from broker.protocol.sharing_keys import Admission, open_admission, unwrap_keys
from broker.protocol.sharing_records import sign_record
from broker.support.errors import ProtocolError
from edge_agent.sharing import moves
from edge_agent.sharing.incoming import Incoming
from edge_agent.sharing.log import Log, Owed, Unsent
from edge_agent.sharing.merging import judge
from edge_agent.sharing.outgoing import Outgoing
from edge_agent.store.database import turns
from edge_agent.store.group import Group, Progress
from edge_agent.store.rivals import Dispute
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

_OPEN_REQUESTS = 4
_OWED = {Fate.KEPT: None, Fate.HELD: Owed.HELD, Fate.REFUSED: Owed.REFUSED}


class Exchange:
    """`identity` gives the till's present credentials. Long work ends early once `stopping`."""

    def __init__(
        self,
        till: Verifier,
        authority: x509.Certificate,
        identity: Callable[[], Identity],
        stopping: Callable[[], bool] = lambda: False,
    ):
        self._store, self._models, self._log = till.store, till.models, Log(till.store.database)
        self._authority, self._fleet = authority, to_pem(authority).decode()
        self._identity, self._stopping = identity, stopping
        self._asked: dict[str, list[Unsent]] = {}
        self._started, self._flushed, self._leaving = False, True, False

    @property
    def group(self) -> Group | None:
        """The till's, unless that belongs to its other fleet."""
        group = self._store.sharing.group
        return group if group and self._store.sharing.progress.authority == self._fleet else None

    def work(self) -> bool:
        """What needs no hub. Returns whether there is something to send."""
        if not self._started:
            moves.clear_out(self._store)
        if not (group := self.group):
            self._started = True
            return False
        if not self._started:  # a kill may have cut any of these short
            moves.take_keys(self._store, group, self._identity().name)
            self._log.retry(Owed.REFUSED)
            self._started, self._flushed = True, False
        if self._store.sharing.count_untold(most=1):
            outgoing = Outgoing(self._store, group, self._identity().name)
            self._store.despite_damage(lambda: self._in_turns(outgoing.step))
        self._tidy()
        return self._log.owes(self._sendable)

    def request(self) -> Sync:
        group, progress = self.group, self._progress
        sent, entries, size = [], [], 0
        for unsent in self._log.unsent(self._sendable) if group else ():
            record = unsent.data
            if group and not unsent.stamp:
                record = sign_record(group.id, record, self._identity())
            sent.append(unsent._replace(data=b""))
            entries.append(Entry(record, unsent.stamp or b""))
            if (size := size + len(record)) >= PAGE_BYTES:
                break
        # A slow hub may still answer an earlier one.
        self._asked = dict(list(self._asked.items())[1 - _OPEN_REQUESTS :])
        self._asked[token := secrets.token_hex(8)] = sent
        return Sync(
            token,
            progress.admission,
            group.id if group else None,
            [Mark(*mark) for mark in progress.marks],
            Cursor(*progress.cursor),
            entries,
            self._log.count(Owed.HELD),
        )

    def awaits(self, page: Page) -> bool:
        return page.request in self._asked

    def take(self, page: Page) -> bool:
        """Act on an answer. Returns whether to ask again at once."""
        sent, self._asked = self._asked[page.request], {}
        group, admission = self.group, self._admission(page)
        self._leaving = bool(
            group and admission and not (admission.group and admission.group.id == group.id)
        )
        if group and page.head and page.rewind is not None:
            self._rewind(page.head, page.rewind)
            return True
        if group and page.head and (self._leaving or not admission):
            self._store.despite_damage(partial(self._take_records, group, page, page.head, sent))
        if admission:
            return self._move(admission, may_wait=page.head is not None)
        if group and not page.head:
            raise ProtocolError(f"the hub does not know this till as one of {group.name}")
        return bool(page.behind or page.entries)  # the next request confirms the erasures

    @property
    def _progress(self) -> Progress:
        progress = self._store.sharing.progress
        return progress if progress.authority == self._fleet else Progress(self._fleet)

    @property
    def _sendable(self) -> Owed:
        return Owed.OLD if self._leaving or self._progress.behind == 0 else Owed.NEW

    def _admission(self, page: Page) -> Admission | None:
        if not page.admission:
            return None
        admission = open_admission(page.admission, self._identity().name, self._authority)
        if admission.number <= self._progress.admission:
            raise ProtocolError("the hub's fleet folder is older than one that this till has seen")
        if (other := self._store.sharing.group) and not self.group:
            raise ProtocolError(f"this till is in the group {other.name} of another fleet")
        return admission

    def _move(self, admission: Admission, may_wait: bool) -> bool:
        """False if the till must first hand in what it owes its present group."""
        store, identity, new = self._store, self._identity(), None
        if admission.group:
            keys = unwrap_keys(admission.wrapped, admission.group, identity)
            new = Group(admission.group.id, admission.group.name, keys.naming, keys.sealing)
        if self._leaving:
            with store.database.transaction():
                if may_wait and (store.sharing.count_untold(most=1) or self._log.owes(Owed.HELD)):
                    return False
                moves.leave(store, admission.keep)
            self._leaving = False
            moves.clear_out(store)
        progress = replace(self._progress, admission=admission.number)
        if new and not self.group:
            log.info("joined the group %s", new.name)
            moves.enter(store, new, progress)
        else:
            if new:
                moves.take_keys(store, new, identity.name)
            store.sharing.set_progress(progress)
        return True

    def _rewind(self, head: Mark, common: int) -> None:
        log.warning("the hub has lost records; handing back those that this till has")
        for turn in turns(self._log.numbers_after(common)):
            with self._store.database.transaction():
                for number in turn:
                    self._log.owe_again(number)
        erasures, others = (min(at, common) for at in self._progress.cursor)
        marks = ((head.run, common),)
        self._save(marks=marks, cursor=(erasures, others), behind=None)

    def _take_records(self, group: Group, page: Page, head: Mark, sent: list[Unsent]) -> None:
        incoming = Incoming(self._store, group, self._authority, page.entries)
        outgoing = Outgoing(self._store, group, self._identity().name)
        self._flushed &= not incoming.deletes
        earlier = [mark for mark in self._progress.marks if mark[0] != head.run]
        marks = (*earlier[1 - MAX_MARKS :], (head.run, head.sequence))

        def begin() -> None:
            self._save(
                marks=marks, heard_at=time.time(), hub_time=page.now, allowance=page.allowance
            )
            if not page.holding:
                self._log.retry(Owed.HELD)
            for unsent, fate in zip(sent, page.fates, strict=False):
                self._log.settle(unsent, _OWED[fate], head.sequence if fate is Fate.KEPT else None)

        def step() -> bool:
            if outgoing.step() or incoming.step():
                return True
            self._save(cursor=(page.cursor.erasures, page.cursor.others), behind=page.behind)
            return False

        self._in_turns(step, begin)
        self._tidy()

    def _tidy(self) -> None:
        if not self._flushed:
            self._store.database.flush_deletions()
            self._flushed = True
        for owner in self._store.rivals.owners(Dispute.UNJUDGED):
            if not self._stopping():
                self._store.despite_damage(partial(judge, self._store, self._models, owner))

    def _in_turns(self, step: Callable[[], bool], begin: Callable[[], None] = lambda: None) -> None:
        for number, turn in enumerate(turns(repeat(None))):
            with self._store.database.transaction():
                if not number:
                    begin()
                if self._stopping() or not all(step() for _ in turn):
                    return

    def _save(self, **changes: object) -> None:
        self._store.sharing.set_progress(replace(self._progress, **changes))
