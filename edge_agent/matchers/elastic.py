"""The default verifier: embed a signature step by step, and pair its steps with a reference's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.packing import blank, pack
from edge_agent.features.pen.clock import Clock, clock_of
from edge_agent.matchers.aligner import Aligner
from edge_agent.matchers.matcher import Match, Matcher, Template, finite
from edge_agent.release.runtime import Device, Graph
from edge_agent.release.spec import Model
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

BATCH = {Device.CPU: 16, Device.CUDA: 256}
"""Signatures in one run of the encoder, which bounds its memory."""
CUDA_STEPS = 512
"""Any one signature fits. A convolution keeps only its last plan, so single queries share one."""
MARKED_SHARE = 0.12


class ElasticMatcher(Matcher):
    DUPLICATES = 3  # each costs every query an alignment

    def __init__(self, model: Model, device: Device = Device.CPU):
        super().__init__(model)
        self._frontend = model.spec.frontend
        warm_up = blank(self._frontend, 1).inputs
        self._encoder = Graph(model.graphs["encoder"], device, warm_up, model.weights)
        self._aligner = Aligner(model.graphs)
        self.device = self._encoder.device

    def embed(self, signatures: Sequence[Signature], kind: Kind) -> list[Floats]:
        return [embedding for _, embedding in self._described(signatures, kind)]

    def _described(
        self, signatures: Sequence[Signature], kind: Kind
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each one's features and embedding."""
        for start in range(0, len(signatures), size := BATCH[self.device]):
            sequences = [self._frontend.features(s, kind) for s in signatures[start : start + size]]
            on_cuda = self._encoder.device is Device.CUDA
            packed = pack(sequences, self._frontend, on_cuda, CUDA_STEPS * on_cuda)
            steps = finite(self._encoder.run(packed.inputs)[0])
            yield from zip(sequences, (steps[span] for span in packed.spans), strict=True)

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats:
        return self._aligner.gaps(references, query)

    def fit(self, references: Sequence[Sequence[Floats]]) -> Template:
        """The fit is their number and spread. For rhythm, `template` adds their clock."""
        room = spread(self.mutual_gaps([group[0] for group in references]))
        embeddings = [embedding for group in references for embedding in group]
        return Template(embeddings, np.array([len(references), room]))

    def template(self, references: Sequence[Signature], kind: Kind) -> Template:
        clock: tuple[float, ...] = ()
        if kind is Kind.RHYTHM:
            clock = clock_of(pens := cast(list[PenSignature], references))
            references = list(map(clock.set, pens))
        features, embeddings = zip(*self._described(references, kind), strict=True)
        profiles = [self._frontend.profile(sequence) for sequence in features]
        template = self._filled_out(references, embeddings, kind)
        return replace(template, fit=np.append(template.fit, clock), profiles=profiles)

    def revised(
        self, template: Template, kept: Sequence[int], added: Sequence[Signature], kind: Kind
    ) -> Template | None:
        """The sketch and the clock stay as they are: the added ones were set by those."""
        if self.duplicates_for(len(kept)):
            return None
        embeddings = [template.embeddings[at] for at in kept]
        profiles = [template.profiles[at] for at in kept]
        for features, embedding in self._beside([template] * len(added), added, kind):
            embeddings.append(embedding)
            profiles.append(self._frontend.profile(features))
        fit = np.append(self.fit([[one] for one in embeddings]).fit, template.fit[2:])
        return Template(embeddings, fit, profiles, template.sketch)

    def distances(self, template: Template, queries: Sequence[Floats]) -> Floats:
        gaps = [self.gaps(template.embeddings, query) for query in queries]
        return _distances(template, np.reshape(gaps, (len(queries), len(template.embeddings))))

    def compare_many(
        self, templates: Sequence[Template], queries: Sequence[Signature], kind: Kind
    ) -> list[Match]:
        pairs = zip(templates, self._beside(templates, queries, kind), strict=True)
        return [self._match(template, *described) for template, described in pairs]

    def _beside(
        self, templates: Sequence[Template], queries: Sequence[Signature], kind: Kind
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each query's features and embedding, on its template's clock."""
        if kind is Kind.RHYTHM:
            pens = zip(templates, cast(list[PenSignature], queries), strict=True)
            queries = [Clock(*template.fit[2:].tolist()).set(query) for template, query in pens]
        return self._described(queries, kind)

    def _match(self, template: Template, features: Floats, embedding: Floats) -> Match:
        gaps = self.gaps(template.embeddings, embedding)

        def differences() -> list[str]:
            variants = len(gaps) // len(template.profiles)
            nearest = int(gaps[::variants].argmin())
            partners = embedding.dot(template.embeddings[nearest * variants].T).argmax(axis=1)
            return self._frontend.differences(template.profiles[nearest], features, partners)

        return Match(float(_distances(template, gaps[None])[0]), differences)

    def worst_places(
        self, reference: Signature, query: Signature, kind: Kind
    ) -> tuple[list[complex], list[complex]]:
        first, second = self.embed([reference, query], kind)
        _, path = self._aligner.align(first, second)
        costs = np.linalg.norm(first[path[0]] - second[path[1]], axis=1)
        worst = path[:, costs >= np.quantile(costs, 1 - MARKED_SHARE)]
        on_reference, on_query = (
            self._frontend.places(signature, kind)[np.unique(steps)].tolist()
            for signature, steps in zip((reference, query), worst, strict=True)
        )
        return on_reference, on_query

    def is_pairwise(self, references: int) -> bool:
        return not self.duplicates_for(references)


def _distances(template: Template, gaps: Floats) -> Floats:
    """From (queries, embeddings) gaps. A reference is as near as the nearest of its duplicates."""
    count, room = template.fit[:2].tolist()
    variants = len(template.embeddings) // int(count)
    return distance(gaps.reshape(len(gaps), int(count), variants).min(axis=2).T, room)


def spread(mutual_gaps: Floats) -> float:
    """The mean gap between two references. One reference has none, and counts as 1."""
    count = len(mutual_gaps)
    return float(mutual_gaps.sum() / (count * (count - 1))) if count > 1 else 1.0


def distance(gaps: Floats, spread: float) -> Floats:
    """The nearest plus the mean of (references, ...) gaps, as a logarithm.

    A writer whose references differ is given room, but only by the root of their spread.
    """
    result: Floats = np.log((gaps.min(axis=0) + gaps.sum(axis=0) / len(gaps)) / (2 * spread**0.5))
    return result


MATCHER = ElasticMatcher
