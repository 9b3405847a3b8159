"""Signature cards: a customer who has only pictures on file may sign with a pen.

The strokes are drawn as ink, and matched with the pictures. Those that a person or a close match
confirms are kept with the card, and the pen model then judges by them. The card keeps a veto.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from broker.support.extras import has_extra
from edge_agent.arrays import Floats
from edge_agent.features.sketch import like_references
from edge_agent.features.usable import usable_references
from edge_agent.guards.pace import too_even
from edge_agent.guards.references import outsiders
from edge_agent.matchers.matcher import Template
from edge_agent.matchers.verdict import Verdict, decide, doubted, if_only_ink
from edge_agent.release.calibration import Decision, Policy
from edge_agent.signatures.kinds import Kind, Modality, shared_kind
from edge_agent.signatures.signature import Signature, as_modality
from edge_agent.store.captures import Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen
from edge_agent.till.models import ActiveModels, Loaded
from edge_agent.till.templates import LEARNING_INTERVAL, LEARNING_POLICY, Templates

_REASONS = {
    Decision.ACCEPT: "it matches the signature card",
    Decision.REVIEW: "it differs a little from the signature card in shape",
    Decision.REJECT: "it differs from the signature card in shape",
}


def claimed(store: Store, customer: str, query: Signature) -> Enrolment:
    """The references of the query's own modality, or else the card."""
    enrolments = store.customers.find_all(customer)
    for enrolment in enrolments:
        if enrolment.modality is query.kind.modality:
            return enrolment
    if query.kind.modality is Modality.PEN and has_extra("image"):
        return enrolments[0]
    return store.customers.find(customer, query.kind.modality)


def is_card(enrolment: Enrolment, query: Signature) -> bool:
    return enrolment.modality is not query.kind.modality


def keep_visit(
    store: Store, card: Enrolment, query: Signature, trace: bytes, verdict: int | None
) -> None:
    """Make a confirmed signature a pen reference. Call it inside a transaction."""
    store.captures.add(card, Role.VISIT, query, verdict)
    store.traces.add(card, Seen.VISIT, trace)
    count = len(store.captures.of(card, Role.VISIT))
    store.customers.update(card, from_visits=count, learned_at=time.time())


@dataclass(frozen=True)
class _Visits:
    """The pen references, as `decide` takes them."""

    customer: str
    kind: Kind
    references: int
    learned: int = 0


class Cards:
    def __init__(self, store: Store, models: ActiveModels, templates: Templates):
        self._store, self._models, self._templates = store, models, templates

    def match(
        self, card: Enrolment, query: Signature, keep: bool, policy: Callable[[Loaded], Policy]
    ) -> tuple[Verdict, Signature]:
        """The verdict, and the query as it was matched. `policy` gives the one in force."""
        loaded = self._models.get(Modality.IMAGE)
        template = self._templates.get(card, Kind.IMAGE, loaded, keep)
        count = card.record.references + card.record.learned
        on_card = _on_card(card, template, count, query, loaded, policy(loaded))
        if not (visits := self._visits(card)):
            return on_card, query
        loaded = self._models.get(Modality.PEN)
        held = _Visits(on_card.customer, shared_kind(visit.kind for visit in visits), len(visits))
        kind = loaded.release.manifest.calibration.usable(held.kind, query.kind)
        template = loaded.matcher.template(visits, kind)
        query = like_references(template.sketch, query)
        match = loaded.matcher.compare(template, query, kind)
        verdict = decide(match, kind, held, loaded.release, policy(loaded))
        verdict = if_only_ink(verdict, held.kind, query.kind, loaded.release)
        # Whoever got the first visit through must not be the only judge of the next.
        if {verdict.decision, on_card.decision} == {Decision.ACCEPT, Decision.REJECT}:
            verdict = replace(verdict, reasons=verdict.reasons + on_card.reasons)
            return doubted(verdict, "the card and the earlier visits disagree"), query
        if verdict.decision is Decision.ACCEPT and too_even(query, lambda: visits):
            verdict = doubted(verdict, "its pace is as even as a machine's")
        return verdict, query

    def worth_learning(self, card: Enrolment, query: Signature, now: float) -> bool:
        """Whether an accepted signature lies so close to the card's originals that it needs no
        person to confirm it.
        """
        record = card.record
        if abs(now - (record.learned_at or 0)) < LEARNING_INTERVAL or card.tries.failures:
            return False
        visits = self._store.captures.of(card, Role.VISIT)
        if visits and shared_kind(visit.kind for visit in visits) not in query.kind.ladder:
            return False
        loaded = self._models.get(Modality.IMAGE)
        originals = self._templates.references(card)[: record.references]
        template = loaded.matcher.template(originals, Kind.IMAGE)
        verdict = _on_card(card, template, len(originals), query, loaded, LEARNING_POLICY)
        return verdict.decision is Decision.ACCEPT

    def _visits(self, card: Enrolment) -> list[Signature]:
        """Less any that look like another writer's, as when staff confirmed the wrong person."""
        if not (visits := self._store.captures.of(card, Role.VISIT)):
            return []
        visits, loaded = usable_references(visits), self._models.get(Modality.PEN)
        calibration = loaded.release.manifest.calibration
        kind = calibration.usable(*(visit.kind for visit in visits))
        matcher, embeddings = loaded.matcher, loaded.matcher.embed(visits, kind)

        def distances(group: list[int], others: list[int]) -> Floats:
            template = matcher.fit([[embeddings[at]] for at in group])
            return matcher.distances(template, [embeddings[at] for at in others])

        odd = outsiders(len(visits), distances, calibration.kinds[kind])
        return [visit for at, visit in enumerate(visits) if at not in odd]


def _on_card(
    card: Enrolment,
    template: Template,
    count: int,
    query: Signature,
    loaded: Loaded,
    policy: Policy,
) -> Verdict:
    drawn = like_references(template.sketch, as_modality(query, Modality.IMAGE))
    distance = loaded.matcher.compare(template, drawn, Kind.IMAGE).distance
    calibration = loaded.release.manifest.calibration
    curves = (calibration.cards or calibration.kinds[Kind.IMAGE]).curves(count)
    decision = curves.thresholds(policy).decide(distance)
    facts = curves.score(distance), [_REASONS[decision]], loaded.release.name
    verdict = Verdict(card.record.customer, decision, *facts)
    if calibration.cards:
        return verdict
    return doubted(verdict, "the image model has no thresholds for a pen against a card")
