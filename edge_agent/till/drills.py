"""Drills: staff who agree to it sign, sign again on later days, and imitate each other."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from broker.protocol.credentials import check_name
from edge_agent.errors import ConflictError, EnrolmentError, NotEnrolledError
from edge_agent.features.sketch import like_references, sketch_of
from edge_agent.features.usable import usable
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import Role
from edge_agent.store.drills import LEAST, DrillCapture, DrillWriter
from edge_agent.store.erasures import Erasure
from edge_agent.store.store import Store

ADVISED_WRITERS, MAX_WRITERS = 5, 50
HELD_OUT_SHARE = 0.4
SITTING, LATER, IMITATIONS = 5, 10, 10
"""Asked of each writer: signatures on one day, on all later days, and imitations by others."""
REST_SECONDS = 12 * 3600
"""After this long, it is another day."""


@dataclass(frozen=True)
class Progress:
    writer: str
    modality: Modality
    held_out: bool
    genuine: int
    forged: int
    can_be_imitated: bool
    sign_now: int
    """Signatures that they should still give today."""
    sign_later: int
    """And on later days."""
    imitations: int
    """That others should still make of theirs."""


def withdrawals(store: Store, code: str) -> list[Erasure]:
    return [erasure for erasure in store.erasures.of(code) if erasure.what == "drills"]


def progress(store: Store) -> list[Progress]:
    return [progress_of(store, writer) for writer in store.drills.writers()]


def progress_of(store: Store, writer: DrillWriter) -> Progress:
    captures = store.drills.captures(writer)
    have = Counter(capture.role for capture in captures)
    first, later = max(SITTING - have[Role.REFERENCE], 0), max(LATER - have[Role.GENUINE], 0)
    recent = Counter(capture.role for capture in _of_today(captures, time.time()))
    if writer.modality is Modality.IMAGE:
        now = first + later
    elif first or recent[Role.REFERENCE]:
        now = first
    else:
        now = min(later, max(SITTING - recent[Role.GENUINE], 0))
    return Progress(
        writer.code,
        writer.modality,
        writer.held_out,
        genuine=have[Role.REFERENCE] + have[Role.GENUINE],
        forged=have[Role.FORGED],
        can_be_imitated=not first,
        sign_now=now,
        sign_later=first + later - now,
        imitations=max(IMITATIONS - have[Role.FORGED], 0),
    )


def join(store: Store, code: str, modality: Modality) -> DrillWriter:
    """Record that they agree. Doing so again changes nothing."""
    with store.database.transaction():
        writers = store.drills.writers(modality)
        if known := [writer for writer in writers if writer.code == code]:
            return known[0]
        if len(writers) >= MAX_WRITERS:
            raise ConflictError(f"a till takes {MAX_WRITERS} drill writers; withdraw one first")
        wanted = round(HELD_OUT_SHARE * (len(writers) + 1))
        # One who comes back may have been trained on, and then cannot measure.
        new = not withdrawals(store, check_name(code))
        store.audit.record("drill consent", detail="given")
        held_out = new and sum(writer.held_out for writer in writers) < wanted
        return store.drills.add_writer(code, modality, held_out)


def find(store: Store, code: str, modality: Modality) -> DrillWriter:
    for writer in store.drills.writers(modality):
        if writer.code == code:
            return writer
    raise NotEnrolledError(f"{code!r} has not joined this till's {modality} drills")


def add(
    store: Store,
    code: str,
    signatures: Sequence[Signature],
    by: str | None = None,
    now: float | None = None,
) -> list[int]:
    """Keep their own signatures, or another writer's imitations. Returns the captures' numbers.

    The same capture again is kept once.
    """
    now, modality, numbers = now or time.time(), signatures[0].kind.modality, []
    if any(signature.kind.modality is not modality for signature in signatures):
        raise EnrolmentError("add pen captures and pictures apart")
    tidy = [usable(signature) for signature in signatures]
    if by == code:
        raise EnrolmentError("nobody can imitate their own signature; ask a colleague")
    with store.database.transaction():
        writer, hand = find(store, code, modality), find(store, by or code, modality)
        held = list(store.drills.signatures(writer))
        references = [signature for c, signature in held if c.role is Role.REFERENCE]
        if by and len(references) < LEAST[Role.REFERENCE]:
            raise ConflictError(f"{code} must sign {LEAST[Role.REFERENCE]} times before that")
        known = {signature.fingerprint: capture for capture, signature in held}
        sketch = sketch_of(references) if references else None
        for signature in tidy:
            turned = signature if sketch is None else like_references(sketch, signature)
            if not (capture := known.get(turned.fingerprint)):
                role = Role.FORGED if by else _own_role(list(known.values()), modality, now)
                number = store.drills.add(writer, role, hand.number, now, turned)
                capture = known[turned.fingerprint] = DrillCapture(number, role, hand.number, now)
            elif capture.hand != hand.number:
                raise ConflictError("that is a copy of a capture that somebody else made")
            numbers.append(capture.number)
    return numbers


def _own_role(captures: list[DrillCapture], modality: Modality, now: float) -> Role:
    """A till cannot tell on which day a picture was signed."""
    references = [capture for capture in captures if capture.role is Role.REFERENCE]
    if len(references) < LEAST[Role.REFERENCE]:
        return Role.REFERENCE
    if modality is Modality.IMAGE or not _of_today(references, now):
        return Role.GENUINE
    if len(references) >= MAX_REFERENCES:
        raise ConflictError("that is enough for one day; sign again tomorrow")
    return Role.REFERENCE


def _of_today(captures: list[DrillCapture], now: float) -> list[DrillCapture]:
    return [capture for capture in captures if abs(now - capture.made_at) < REST_SECONDS]


def example(store: Store, writer: DrillWriter) -> Signature:
    """For a colleague to imitate."""
    if not (references := store.drills.load(writer).references):
        raise NotEnrolledError(f"{writer.code} has not signed yet")
    return references[-1]


def undo(store: Store, writer: DrillWriter, capture: int) -> None:
    """One that is gone already is no error."""
    with store.database.transaction():
        if any(held.number == capture for held in store.drills.captures(writer)):
            store.drills.remove_capture(capture)
    store.database.flush_deletions()


def withdraw(store: Store, code: str) -> None:
    """Delete all that they wrote, all imitations of them, and any unsent update or report."""
    with store.database.transaction():
        if all(writer.code != code for writer in store.drills.writers()):
            raise NotEnrolledError(f"{code!r} has not joined this till's drills")
        store.drills.remove(code)
        store.erasures.note("drills", [(code, 0)])
        store.audit.record("drill consent", detail="withdrawn")
    store.database.flush_deletions()
