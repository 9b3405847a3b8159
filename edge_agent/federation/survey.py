"""What a till does in a survey: score a model on its held-out writers, and count the distances."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from broker.protocol.reports import DRAWS, LEAST_PEOPLE, Cell, Report, histogram
from edge_agent.arrays import Floats, Ints
from edge_agent.augment.trial import as_tried
from edge_agent.federation.task import MAX_CUSTOMERS, consenting_signers
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.matchers.elastic import distance, spread
from edge_agent.matchers.loading import load_matcher
from edge_agent.matchers.matcher import Matcher
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store.drills import Drilled
from edge_agent.store.store import Store

STRANGERS = 20
"""Signatures of the till's other drill writers, for each writer."""
NONE: Floats = np.empty(0)


class Surveyor:
    def __init__(self, store: Store, modality: Modality, device: Device = Device.AUTO):
        self._store, self._modality, self._device = store, modality, device

    def ready(self) -> bool:
        return bool(self._store.drills.counted(self._modality, held_out=True))

    def measure(
        self, model: Model, kinds: Sequence[str], cancelled: Callable[[], bool]
    ) -> tuple[Report, list[int]] | None:
        """The report, and whose signatures went into it. None if too few people would."""
        drills, modality = self._store.drills, self._modality
        everyone = {writer.number: drills.load(writer) for writer in drills.writers(modality)}
        counted = (writer.number for writer in drills.counted(modality, held_out=True))
        held_out = [everyone[number] for number in counted if number in everyone]
        victims = [
            Drilled(number, signer.genuine[:MAX_REFERENCES], [], signer.forged)
            for number, signer in consenting_signers(
                self._store, modality, MAX_CUSTOMERS, True
            ).items()
        ]
        matcher, known = (
            load_matcher(model, self._device),
            (k for k in model.spec.frontend.KINDS if k in kinds),
        )
        cells = [
            cell
            for kind in known
            if not cancelled()
            for cell in cells_of(matcher, kind, held_out, list(everyone.values()), victims)
        ]
        prints = (s.fingerprint for w in held_out for s in (*w.references, *w.later, *w.forged))
        basis = self._store.database.cipher.pseudonym(" ".join(prints)).hex()[:16]
        return (Report(basis, cells), [*everyone, *(v.number for v in victims)]) if cells else None


@dataclass(frozen=True)
class _Distances:
    """To one person's references, over all draws of one number of them."""

    genuine: Floats
    strangers: Floats
    forged: list[Floats]


def cells_of(
    matcher: Matcher,
    kind: Kind,
    held_out: Sequence[Drilled],
    everyone: Sequence[Drilled],
    victims: Sequence[Drilled] = (),
) -> Iterator[Cell]:
    """`victims` are customers, with the fraud that staff confirmed. Their own signatures are only
    references: those that a till kept were accepted, so they would flatter the model."""
    able = [
        w for w in (_holding(w, kind) for w in held_out) if w.references and w.later and w.forged
    ]
    if len(able) < LEAST_PEOPLE:
        return
    others = [_holding(writer, kind) for writer in everyone]
    people = [list(_by_count(matcher, kind, w, _strangers(w, others))) for w in able]
    frauds = [list(_by_count(matcher, kind, _holding(v, kind), [])) for v in victims]
    for count in range(1, MAX_REFERENCES + 1):
        own, fraud = ([d[count - 1] for d in ds if len(d) >= count] for ds in (people, frauds))
        ways = [list(way) for way in zip(*(d.forged for d in own), strict=True)]
        if forged := [found for way in ways if (found := histogram(way))]:
            defrauded = [d.forged[0] for d in fraud if len(d.forged[0])]
            yield Cell(
                kind.value,
                count,
                histogram([d.genuine for d in own]),
                histogram([d.strangers for d in own]),
                forged,
                # It differs from the first by these people alone, so they must be enough.
                histogram(ways[0] + defrauded) if len(defrauded) >= LEAST_PEOPLE else None,
            )


def _holding(writer: Drilled, kind: Kind) -> Drilled:
    parts = writer.references, writer.later, writer.forged
    return Drilled(writer.number, *([s for s in part if kind in s.kind.ladder] for part in parts))


def _strangers(writer: Drilled, everyone: Sequence[Drilled]) -> list[Signature]:
    theirs = (other.references for other in everyone if other.number != writer.number)
    return [s for turn in zip_longest(*theirs) for s in turn if s][:STRANGERS]


def _by_count(
    matcher: Matcher, kind: Kind, writer: Drilled, strangers: list[Signature]
) -> Iterator[_Distances]:
    """For 1, 2, ... references. Genuine queries are from another day than the references, and
    where one day has too few of those, only the impostors are measured."""
    if not writer.references:
        return
    first = len(writer.references)
    genuine, made, hurried = as_tried(writer.references + writer.later, writer.forged, kind, first)
    others = as_tried(writer.references, strangers, kind, first, paces=False).forged
    groups = [genuine, others, made, *hurried.values()]
    queries = matcher.embed([signature for group in groups for signature in group], kind)
    own, ends = len(genuine), np.cumsum([len(group) for group in groups])[:-1]
    gaps = np.array([matcher.gaps(queries[:own], query) for query in queries]).T

    def distances(chosen: Ints) -> Floats:
        if matcher.is_pairwise(len(chosen)):
            return distance(gaps[chosen], spread(gaps[np.ix_(chosen, chosen)]))
        return matcher.distances(matcher.template([genuine[at] for at in chosen], kind), queries)

    rng, pool = np.random.default_rng(0), own if kind is Kind.IMAGE else first
    for count in range(1, min(own, MAX_REFERENCES) + 1):
        draws = []
        for _ in range(DRAWS):
            chosen = rng.choice(pool if count <= pool else own, count, replace=False)
            to_own, *rest = np.split(distances(chosen), ends)
            later = to_own[pool:] if count <= pool else NONE
            draws.append([np.delete(to_own, chosen) if kind is Kind.IMAGE else later, *rest])
        to_own, to_strangers, *forged = map(np.concatenate, zip(*draws, strict=True))
        yield _Distances(to_own, to_strangers, forged)
