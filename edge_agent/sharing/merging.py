"""Enrolments that were made apart become one customer if they match, and otherwise a conflict."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations, zip_longest

from msgspec.structs import replace

from edge_agent.errors import CaptureError
from edge_agent.features.sketch import like_references
from edge_agent.features.usable import usable_references
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.release.calibration import Decision
from edge_agent.signatures.kinds import Modality, shared_kind
from edge_agent.signatures.signature import Signature, as_modality
from edge_agent.store.rivals import Dispute, Version
from edge_agent.store.store import Store, can_read
from edge_agent.till.models import ActiveModels


def judge(store: Store, models: ActiveModels, owner: bytes) -> None:
    versions = store.rivals.of(owner)
    agreed = matching_captures(models, versions) if len(versions) > 1 else None
    with store.database.transaction():
        held = store.customers.readable(owner)
        # A replacement at this till may have ended the dispute, even before `versions` was read.
        if owner not in store.rivals.owners(Dispute.UNJUDGED) or store.rivals.of(owner) != versions:
            return
        if not (agreed and held):
            store.rivals.mark(owner, Dispute.CONFLICT)
            store.customers.set_consent(owner, False)  # it may be the other person who stays
            event = "conflict"
        else:
            store.retire(owner, list(store.customers.numbers(owner)))
            known = held[0].record
            for modality in {version.modality for version in versions}:
                alike = [version for version in versions if version.modality is modality]
                merged = _merged(alike, [agreed[version.subject] for version in alike])
                record = replace(merged.record, customer=known.customer, handle=known.handle)
                store.enrol(record, merged.captures, None, [version.subject for version in alike])
            store.rivals.put(owner, [])
            event = "merge"
        tills = " and ".join(sorted({version.till for version in versions}))
        store.audit.record(event, store.customers.handle(owner), f"enrolled at {tills}")


def matching_captures(
    models: ActiveModels, versions: Sequence[Version]
) -> dict[str, list[bytes]] | None:
    """By subject, the captures that no other side rejects. None unless they all match.

    Two match if each would accept most of the other's references at a checkout. So a forger who
    enrols at a till that is cut off gains no more than by signing for a payment.
    """
    if not all(version.references for version in versions):
        return None
    rejected: dict[str, set[bytes]] = defaultdict(set)
    for one, other in permutations(versions, 2):
        if one.goes_with(other):
            continue
        asked = [data for data in other.captures if data not in one.captures]
        queries = [s for s, d in zip(other.references, other.captures, strict=True) if d in asked]
        decisions = _decide(models, one.references, queries) if asked else []
        if asked and 2 * decisions.count(Decision.ACCEPT) <= len(asked):
            return None
        pairs = zip(asked, decisions, strict=True)
        rejected[other.subject] |= {data for data, said in pairs if said is Decision.REJECT}
    agreed = {v.subject: [d for d in v.captures if d not in rejected[v.subject]] for v in versions}
    return agreed if all(agreed.values()) else None


def _decide(
    models: ActiveModels, references: list[Signature], queries: list[Signature]
) -> list[Decision]:
    """By the release's own policy, so that the tills agree. Empty if they cannot be compared."""
    pens = all(s.kind.modality is Modality.PEN for s in references + queries)
    if not can_read(modality := Modality.PEN if pens else Modality.IMAGE):
        return []
    try:
        references, queries = (
            [as_modality(signature, modality) for signature in usable_references(side)]
            for side in (references, queries)
        )
    except CaptureError:
        return []
    loaded = models.get(modality)
    manifest, matcher = loaded.release.manifest, loaded.matcher
    kind = manifest.calibration.usable(*(signature.kind for signature in references + queries))
    thresholds = (
        manifest.calibration.kinds[kind].curves(len(references)).thresholds(manifest.policy)
    )
    template = matcher.template(references, kind)
    turned = [like_references(template.sketch, query) for query in queries]
    matches = matcher.compare_many([template] * len(turned), turned, kind)
    return [thresholds.decide(match.distance) for match in matches]


def _merged(versions: Sequence[Version], captures: Sequence[list[bytes]]) -> Version:
    """Each gives its references in turn, as far as there is room."""
    in_turn = (data for some in zip_longest(*captures) for data in some if data)
    chosen = list(dict.fromkeys(in_turn))[:MAX_REFERENCES]
    records = [version.record for version in versions]
    record = replace(
        min(records, key=lambda record: record.enrolled_at),
        kind=shared_kind(record.kind for record in records),
        references=len(chosen),
    )
    return replace(versions[0], record=record, captures=chosen)
