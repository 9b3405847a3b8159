"""Take a customer's references: their first, more of the other modality, or a replacement."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from broker.support.extras import has_extra
from edge_agent.errors import ConflictError, EnrolmentError
from edge_agent.features.usable import usable_references
from edge_agent.guards import leftovers
from edge_agent.guards.references import (
    CopiedError,
    check_count,
    check_same_writer,
    vetted_template,
)
from edge_agent.guards.replay import trace_of
from edge_agent.guards.simplicity import warnings_for
from edge_agent.guards.tries import Tries
from edge_agent.signatures.kinds import Modality, shared_kind
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import Role
from edge_agent.store.enrolment import Enrolment, Origin, Record
from edge_agent.store.ids import normalised
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen
from edge_agent.till.consent import record_consent
from edge_agent.till.models import ActiveModels
from edge_agent.till.templates import Templates

ATTESTED = "attested by the operator"
MAX_CONSENT = 200


@dataclass(frozen=True)
class Application:
    """The arguments of `Verifier.enrol`."""

    customer: str
    references: Sequence[Signature]
    replace: bool
    add: bool
    allow_training: bool | None
    consent: str

    def __post_init__(self) -> None:
        check_count(len(self.references))
        if len({reference.kind.modality for reference in self.references}) > 1:
            raise EnrolmentError(
                "enrol pen captures and pictures separately; a customer may have both"
            )
        consent = self.consent
        if not (consent.strip() and consent.isprintable() and len(consent) <= MAX_CONSENT):
            raise EnrolmentError(
                f"say how the customer consented, in up to {MAX_CONSENT} characters"
            )

    @property
    def modality(self) -> Modality:
        return self.references[0].kind.modality


class Enroller:
    def __init__(self, store: Store, models: ActiveModels, templates: Templates):
        self._store, self._models, self._templates = store, models, templates

    def enrol(self, asked: Application) -> Record:
        found = list(map(self._models.usable, asked.references))
        sound = leftovers.sound_ones(found)
        # The warnings are stored, and a file's name may be a person's.
        warnings = [
            f"reference {at + 1} {leftovers.LEFT_OUT}: {leftovers.doubt_of(one)}"
            for at, one in enumerate(found)
            if at not in sound
        ]
        try:
            return self._enrol(asked, usable_references([found[at] for at in sound]), warnings)
        except EnrolmentError as error:
            error.renumber(sound)
            if isinstance(error, CopiedError) and asked.modality is Modality.IMAGE:
                error.args = (f"{error}; if each was, then what is identical is print",)
            raise

    def _enrol(self, asked: Application, references: list[Signature], left: list[str]) -> Record:
        store = self._store
        owner = store.customers.owner(asked.customer)
        held = store.customers.numbers(owner) if owner else {}
        _refuse_unless_meant(asked, held)
        going = {m: number for m, number in held.items() if m is asked.modality or not asked.add}

        loaded = self._models.get(asked.modality)
        calibration = loaded.release.manifest.calibration
        earlier = store.customers.readable(owner) if owner else []
        record = _new_record(asked, references, earlier, left)
        kind = calibration.usable(record.kind)
        traces = [trace_of(reference) for reference in references]
        template = vetted_template(traces, loaded.matcher, calibration, kind)
        detail = str(asked.modality)
        for other in (e for e in earlier if e.modality not in going):
            checked = self._compare(references, other)
            detail += f", {'checked against' if checked else 'beside'} the {other.modality} ones"
        if owner:
            store.current_traces(owner)

        with store.database.transaction():
            now = store.customers.owner(asked.customer)
            if (store.customers.numbers(now) if now else {}) != held:
                raise ConflictError(f"customer {asked.customer!r} was enrolled or erased meanwhile")
            if owner:
                _refuse_if_disputed(asked, store.customers.readable(owner))
                self._make_room(owner, going, nameless=not earlier)
            enrolment = store.customers.add(record, Origin.HERE)
            for reference, trace in zip(references, traces, strict=True):
                store.captures.add(enrolment, Role.REFERENCE, reference)
                store.traces.add(enrolment, Seen.REFERENCE, trace.data)
            for card in (e for e in earlier if e.modality not in going and e.record.from_visits):
                store.captures.clear(card, Role.VISIT)  # the enrolled ones take their place
                store.customers.update(card, from_visits=0)
            store.templates.put(enrolment, kind, loaded.release.name, template)
            store.visits.note(enrolment.owner)
            if going:
                store.customers.set_tries(enrolment.owner, Tries())
                detail += f", in the place of the {' and '.join(going)} ones"
            trains = (
                enrolment.allows_training if asked.allow_training is None else asked.allow_training
            )
            if trains != enrolment.allows_training:
                record_consent(store, enrolment, trains)
            event = "replace" if going else "add references" if held else "enrol"
            agreed = "verification and training" if trains else "verification"
            store.audit.record(event, record.handle, f"{detail}; consent to {agreed}")
        if held:
            store.database.flush_deletions()
        return record

    def _compare(self, references: Sequence[Signature], other: Enrolment) -> bool:
        """Refuse another person's. False where this install cannot compare ink with a picture."""
        if not has_extra("image"):
            return False
        sorts = [references, self._templates.references(other)]
        pens, pictures = sorts if other.modality is Modality.IMAGE else sorts[::-1]
        loaded = self._models.get(Modality.IMAGE)
        check_same_writer(pens, pictures, loaded.matcher, loaded.release.manifest.calibration)
        return True

    def _make_room(self, owner: bytes, going: dict[Modality, int], nameless: bool) -> None:
        if nameless:  # damage took the id's spelling, under which the rest is encrypted
            self._store.customers.remove(owner)
            return
        self._store.retire(owner, list(going))
        self._store.rivals.put(owner, [])


def _refuse_unless_meant(asked: Application, held: dict[Modality, int]) -> None:
    if asked.replace or not held:
        return
    if asked.modality in held:
        raise ConflictError(
            f"customer {asked.customer!r} is already enrolled; ask to replace the enrolment"
        )
    if not asked.add:
        raise ConflictError(
            f"customer {asked.customer!r} is already enrolled, with {next(iter(held))} references; "
            f"ask to add {asked.modality} ones, or to replace the enrolment"
        )


def _refuse_if_disputed(asked: Application, earlier: Sequence[Enrolment]) -> None:
    """Adding would settle the conflict unseen, for whichever side this till happens to hold."""
    if asked.add and any(enrolment.disputed for enrolment in earlier):
        raise ConflictError(
            f"two enrolments claim the id {asked.customer!r}; choose one, or replace both"
        )


def _new_record(
    asked: Application,
    references: Sequence[Signature],
    earlier: Sequence[Enrolment],
    left: list[str],
) -> Record:
    """A customer keeps their id's stored spelling, and their handle, for as long as they stay."""
    known = earlier[0].record if earlier else None
    doubt = leftovers.doubt_about(references) if asked.modality is Modality.IMAGE else None
    return Record(
        customer=known.customer if known else normalised(asked.customer),
        kind=shared_kind(reference.kind for reference in references),
        references=len(references),
        enrolled_at=time.time(),
        consent=asked.consent,
        handle=known.handle if known else secrets.token_hex(8),
        warnings=warnings_for(references) + left + leftovers.warning_about(doubt),
        doubt=doubt,
    )
