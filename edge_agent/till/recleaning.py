"""Clean, once, the pictures that were stored before tillsign could tell print from handwriting."""

import time
from contextlib import suppress
from typing import NamedTuple

from broker.support.extras import has_extra
from edge_agent.errors import CaptureError, DamagedError, EnrolmentError
from edge_agent.features.turning import turned_alike
from edge_agent.guards.leftovers import UNSAVED, doubt_about, doubt_of, warning_about
from edge_agent.guards.replay import trace_of
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.store import Store
from edge_agent.till.models import ActiveModels

LEAST_PRINT = 0.03  # of a reference's ink: where less would go, it stays as it is


class Census(NamedTuple):
    """Of the customers who have picture references."""

    to_enrol_anew: list[str]
    unchecked: int


def recleaned(store: Store, models: ActiveModels, enrolment: Enrolment) -> Enrolment:
    """With its `doubt` known. References that cannot be saved keep all their ink."""
    if _checked(enrolment) or _checked(enrolment := store.customers.confirm(enrolment)):
        return enrolment
    record = enrolment.record
    stored = store.captures.references(enrolment)[: record.references]
    references, doubt, changed = _saved(stored, models)
    traces = [trace_of(reference).data for reference in references] if changed else []
    with store.database.transaction():
        if _checked(enrolment := store.customers.confirm(enrolment)):
            return enrolment
        if changed:
            # The print may have let a stranger in, and so among the learned references.
            for role in (Role.REFERENCE, Role.LEARNED, Role.GENUINE, Role.FORGED):
                store.captures.clear(enrolment, role)
            for reference in references:
                store.captures.add(enrolment, Role.REFERENCE, reference)
            for original in () if doubt else stored:
                store.captures.add(enrolment, Role.UNCLEANED, original)
            enrolment = store.customers.update(enrolment, learned=0)
            store.traces.put_references(enrolment, traces)
            store.audit.record("clean references", record.handle, doubt)
        warnings = list(dict.fromkeys(record.warnings + warning_about(doubt)))
        return store.customers.update(enrolment, doubt=doubt, warnings=warnings)


def census(store: Store, models: ActiveModels, seconds: float) -> Census:
    """It cleans those that still need it, for at most this long."""
    doubted, unchecked = [], 0
    deadline = time.monotonic() + (seconds if has_extra("image") else 0)
    for enrolment in store.customers:
        if time.monotonic() < deadline:
            with suppress(DamagedError, EnrolmentError):
                enrolment = recleaned(store, models, enrolment)
        doubted += [enrolment.record.customer] * bool(enrolment.record.doubt)
        unchecked += not _checked(enrolment)
    return Census(doubted, unchecked)


def _checked(enrolment: Enrolment) -> bool:
    return enrolment.modality is Modality.PEN or enrolment.record.doubt is not None


def _saved(stored: list[Signature], models: ActiveModels) -> tuple[list[Signature], str, bool]:
    """The references to keep, the doubt about them, and whether they differ from those stored."""
    pictures = [one for one in stored if isinstance(one, ImageSignature)]
    if all(picture.finding for picture in pictures):  # from another till, or from a backup
        return stored, doubt_about(stored), False
    with suppress(CaptureError):
        cleaned = [_cleaned(picture, models) for picture in pictures]
        if changed := any(new is not old for new, old in zip(cleaned, stored, strict=True)):
            cleaned = turned_alike(cleaned)
        if not doubt_about(cleaned):
            return cleaned, "", changed
    return [picture.as_found(UNSAVED) for picture in pictures], UNSAVED, True


def _cleaned(stored: ImageSignature, models: ActiveModels) -> Signature:
    found = models.usable(stored)
    assert isinstance(found, ImageSignature)
    assert found.finding
    _, _, width, height = found.finding.place.box
    removed = 1 - found.ink.mask().mean() * width * height / len(stored.ink.greys)
    if found.finding.bare or (removed < LEAST_PRINT and not doubt_of(found)):
        return stored
    return found
