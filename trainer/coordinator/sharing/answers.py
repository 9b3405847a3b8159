"""Answer a till's `Sync`. This knows the store and the admissions, and nothing of MQTT."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from broker.protocol.sharing import Cursor, Mark, Page, Sync
from trainer.coordinator.sharing.admissions import Admissions, Member
from trainer.coordinator.sharing.intake import Intake, Limits
from trainer.coordinator.sharing.store import Progress, RecordStore
from trainer.coordinator.signed_link import complain_once

OUTDATED = (
    "the till has a newer admission to its group than the fleet's folder; put the newest folder "
    "on the hub or, if that is lost, run tillsign-broker renew"
)


class Answers:
    def __init__(self, admissions: Admissions, store: RecordStore, limits: Limits):
        self._admissions, self._store = admissions, store
        self.intake = Intake(store, admissions.authority, limits)
        self.progress = store.progress()
        self._unsaved: set[str] = set()

    def answer(self, till: Member | None, sync: Sync) -> Page:
        page = Page(sync.request, time.time(), cursor=sync.cursor)
        if till is None:
            return page
        number, group = till.admission.number, sync.group
        if sync.admission != number:
            page = replace(page, admission=till.signed)
        if sync.admission > number:
            complain_once(till.name, OUTDATED)
        known = group == till.group or group in till.admission.former
        if group is None or not known or sync.admission > number:
            self.note(till.name, Progress(till.key, True, sync.admission, group))
            return page
        head = self._store.head(group)
        common = self._common(group, sync.marks)
        cursor = Cursor(min(sync.cursor.erasures, common), min(sync.cursor.others, common))
        self.note(till.name, Progress(till.key, True, sync.admission, group, cursor, sync.waiting))
        if sync.marks and common < sync.marks[-1].sequence:
            return replace(page, head=head, rewind=common)
        # Nothing may go in under a key that a revoked till holds.
        stale = group == till.group and sync.admission != number
        if sync.entries and not stale:
            fates = self.intake.take(till, self._admissions.group(group), sync.entries)
            page, head = replace(page, fates=fates), self._store.head(group)
        holding, allowance = self.intake.holding(till), self.intake.changes_left(till)
        page = replace(page, head=head, holding=holding, allowance=allowance)
        if stale or group != till.group:
            return page
        entries, cursor = self._store.page(group, cursor)
        behind = self._store.behind(group, cursor)
        return replace(page, entries=entries, cursor=cursor, behind=behind)

    def _common(self, group: str, marks: Sequence[Mark]) -> int:
        """Up to this sequence, the till and the hub remember the same history."""
        for mark in reversed(marks):
            if (last := self._store.last_of(group, mark.run)) is not None:
                return min(mark.sequence, last)
        return 0

    def note(self, till: str, progress: Progress) -> None:
        self.progress[till] = progress
        self._unsaved.add(till)

    def save(self) -> None:
        """Progress is written in batches. If it is lost, the tills say it again."""
        if self._unsaved:
            with self._store.transaction():
                for till in self._unsaved:
                    self._store.set_progress(till, self.progress[till])
            self._unsaved.clear()

    def flush_deletions(self) -> None:
        if self.intake.deleted:
            self.intake.deleted = not self._store.flush_deletions()
