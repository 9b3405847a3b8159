"""A home's store: its tables, the connection that they share, and mending damage to them."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from msgspec.structs import replace

from broker.support.extras import has_extra
from edge_agent.errors import CaptureError, DamagedError
from edge_agent.guards.replay import is_outdated, trace_of
from edge_agent.signatures.kinds import Modality, shared_kind
from edge_agent.store.audit import Audit
from edge_agent.store.captures import Captures, Role
from edge_agent.store.customers import Customers
from edge_agent.store.database import Database
from edge_agent.store.drills import Drills
from edge_agent.store.enrolment import Enrolment, Origin, Record
from edge_agent.store.erasures import Erasures
from edge_agent.store.group import Sharing
from edge_agent.store.receipts import Receipts
from edge_agent.store.rivals import Rivals
from edge_agent.store.sealed_rows import sealed_rows
from edge_agent.store.templates import StoredTemplates
from edge_agent.store.traces import OF_REFERENCES, Seen, Traced, Traces
from edge_agent.store.verdicts import Verdicts
from edge_agent.store.visits import Visits

log = logging.getLogger(__name__)

LOST_REFERENCE = "damage has taken a reference; restore a backup, or replace the enrolment"

T = TypeVar("T")


class Store:
    def __init__(self, home: Path, key: bytes | None = None):
        self.database = db = Database(home, key)
        self.customers, self.visits, self.captures = Customers(db), Visits(db), Captures(db)
        self.templates, self.traces, self.verdicts = StoredTemplates(db), Traces(db), Verdicts(db)
        self.receipts, self.audit, self.erasures = Receipts(db), Audit(db), Erasures(home)
        self.sharing, self.rivals, self.drills = Sharing(db), Rivals(db), Drills(db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()
        self.erasures.close()

    def enrol(
        self,
        record: Record,
        captures: Sequence[bytes],
        unshared: Origin | None,
        subjects: Sequence[str] = (),
    ) -> Enrolment:
        """With references that were vetted elsewhere. Their template and traces come later."""
        enrolment = self.customers.add(record, unshared, subjects)
        self.captures.add_references(enrolment, captures)
        return enrolment

    def retire(self, owner: bytes, modalities: Sequence[Modality]) -> None:
        """Remove enrolments, inside a transaction. A copy of an old reference stays a copy."""
        numbers = self.customers.numbers(owner)
        for enrolment in self._untraced(owner, self.traces.of(owner)):
            if enrolment.modality in modalities:
                with suppress(DamagedError):
                    self._trace_references(enrolment)
        self.traces.keep_as_former(owner, [numbers[modality] for modality in modalities])
        for modality in modalities:
            self.customers.remove_enrolment(owner, modality)

    def despite_damage(self, action: Callable[[], T]) -> T:
        """Where `action` meets a damaged record, mend that customer, and run it again."""
        mended = {b""}
        while True:
            try:
                return action()
            except DamagedError as error:
                if error.owner in mended:
                    raise
                mended.add(error.owner)
                self.mend(error.owner)

    def mend(self, owner: bytes) -> list[str]:
        """Drop a customer's damaged rows, and rebuild what can be. Returns what those rows were."""
        with self.database.transaction():
            dropped = self._drop_damaged(owner)
            for enrolment in self.customers.readable(owner):
                self._recount(enrolment)
                if _forgets_a_signature(dropped):
                    self.customers.set_tries(owner, enrolment.tries.held(time.time()))
            if dropped:
                handle, what = self.customers.handle(owner), ", ".join(dropped)
                self.audit.record("damage", handle, what)
                log.warning("dropped damaged records of the audit log's %s: %s", handle, what)
        return dropped

    def current_traces(self, owner: bytes) -> list[Traced]:
        """References that lack theirs, or have an older tillsign's, are traced first."""
        traces = self.traces.of(owner)
        if not (made := [(e, self._traces_for(e)) for e in self._untraced(owner, traces)]):
            return traces
        with self.database.transaction():
            now = [(e.number, e.record) for e in self.customers.readable(owner)]
            for enrolment, fresh in made:
                if fresh and (enrolment.number, enrolment.record) in now:
                    self.traces.put_references(enrolment, fresh)
        return self.traces.of(owner)

    def _untraced(self, owner: bytes, traces: list[Traced]) -> list[Enrolment]:
        traces = [traced for traced in traces if traced.enrolment]
        done = {traced.enrolment for traced in traces}
        done -= {traced.enrolment for traced in traces if is_outdated(traced.data)}
        held = self.customers.numbers(owner).items()
        lacking = [n for modality, n in held if n not in done and can_read(modality)]
        return [e for e in self.customers.readable(owner) if e.number in lacking] if lacking else []

    def _trace_references(self, enrolment: Enrolment) -> None:
        if fresh := self._traces_for(enrolment):
            self.traces.put_references(enrolment, fresh)

    def _traces_for(self, enrolment: Enrolment) -> list[bytes]:
        if can_read(enrolment.modality) and enrolment.record.references:
            with suppress(CaptureError):  # such references get no verdict, so need no trace
                return [trace_of(one).data for one in self.captures.references(enrolment)]
        return []

    def _drop_damaged(self, owner: bytes) -> list[str]:
        dropped = []
        for row in sealed_rows(self.database, owner):
            with suppress(DamagedError):
                self.database.cipher.open(row.sealed, owner, row.purpose)
                continue
            self.database.query(f"DELETE FROM {row.table} WHERE id = ?", (row.number,))
            dropped.append(row.purpose)
        return dropped

    def _recount(self, enrolment: Enrolment) -> None:
        """The thresholds depend on the references' number and kind, so the record must be true."""
        record = enrolment.record
        originals = self.captures.of(enrolment, Role.REFERENCE)
        learned = self.captures.of(enrolment, Role.LEARNED)
        kind = shared_kind([record.kind, *(signature.kind for signature in originals + learned)])
        found = {"kind": kind, "references": len(originals), "learned": len(learned)}
        found["from_visits"] = len(self.captures.of(enrolment, Role.VISIT))
        if replace(record, **found) != record:
            self.traces.keep_as_former(enrolment.owner, [enrolment.number])
            warnings = {*record.warnings, *[LOST_REFERENCE] * (len(originals) < record.references)}
            enrolment = self.customers.update(
                enrolment, **found, learned_at=time.time(), warnings=sorted(warnings)
            )
        self._trace_references(enrolment)


def can_read(modality: Modality) -> bool:
    """A till without the image extra only stores its group's pictures."""
    return modality is Modality.PEN or has_extra("image")


def _forgets_a_signature(dropped: list[str]) -> bool:
    """Whether the replay guard has lost a trace for good, so that a person must check the next."""
    captures_lost = Role.REFERENCE in dropped or Role.LEARNED in dropped
    harmless = {Seen.REJECTED, *(() if captures_lost else OF_REFERENCES)}
    return any(seen in dropped for seen in Seen if seen not in harmless)
