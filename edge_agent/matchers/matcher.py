"""What a verifier and an evaluation ask of any model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Augmentation, augmenter_of
from edge_agent.errors import ReleaseError
from edge_agent.features.sketch import sketch_of
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.signature import Signature

FEW_REFERENCES = 3
"""Up to this many, an enrolment is filled out with duplicates, if the release asks for that."""


@dataclass(frozen=True)
class Template:
    """A customer's references, ready to compare."""

    embeddings: list[Floats]
    fit: Floats
    """What the matcher worked out from them."""
    profiles: list[Floats] = field(default_factory=list)
    """For each reference, what it takes to say how a query differs."""
    sketch: Floats = field(default_factory=lambda: np.empty(0))
    """Which way up the references lie."""


@dataclass(frozen=True)
class Match:
    distance: float
    differences: Callable[[], list[str]] = lambda: ["shape"]


def finite(output: Floats) -> Floats:
    if not np.isfinite(output).all():
        raise ReleaseError("the model gave an embedding that is not finite")
    return output


def mutual_gaps(
    gaps: Callable[[Sequence[Floats], Floats], Floats], embeddings: Sequence[Floats]
) -> Floats:
    """The symmetric matrix of gaps, with zeros on its diagonal."""
    lower = np.zeros((len(embeddings), len(embeddings)))
    for index, embedding in enumerate(embeddings):
        lower[index, :index] = gaps(embeddings[:index], embedding)
    return lower + lower.T


class Matcher(ABC):
    DUPLICATES: int
    """For each reference, where duplicates are used at all."""
    device: Device

    def __init__(self, model: Model):
        self.model = model

    def __reduce__(self) -> tuple[Any, ...]:
        """Worker processes load the graphs anew."""
        return type(self), (self.model, self.device)

    @abstractmethod
    def embed(self, signatures: Sequence[Signature], kind: Kind) -> list[Floats]:
        """For each signature, (steps, width)."""

    @abstractmethod
    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats:
        """How unlike the query is to each reference by itself."""

    @abstractmethod
    def fit(self, references: Sequence[Sequence[Floats]]) -> Template:
        """Each reference is its embedding, followed by those of its duplicates."""

    @abstractmethod
    def distances(self, template: Template, queries: Sequence[Floats]) -> Floats:
        """What a verdict rests on. Lower is more alike."""

    def is_pairwise(self, references: int) -> bool:
        """Whether distances follow from `gaps` alone, so that an evaluation can reuse those."""
        return False

    def mutual_gaps(self, embeddings: Sequence[Floats]) -> Floats:
        return mutual_gaps(self.gaps, embeddings)

    def duplicates_for(self, references: int) -> int:
        augmentation = self.model.spec.augmentation
        return augmentation.duplicates if augmentation and references <= FEW_REFERENCES else 0

    def with_duplicates(
        self, reference: Signature, embedding: Floats, kind: Kind, count: int
    ) -> list[Floats]:
        """Seeded by the reference, so that a template can always be made again."""
        augmentation = self.model.spec.augmentation
        if not (augmentation and count):
            return [embedding]
        rng = np.random.default_rng(int(reference.fingerprint, 16))
        originals = [reference] * count, [embedding] * count
        return [embedding, *self.embed_duplicates(*originals, kind, augmentation, rng)]

    def embed_duplicates(
        self,
        signatures: Sequence[Signature],
        embeddings: Sequence[Floats],
        kind: Kind,
        augmentation: Augmentation,
        rng: np.random.Generator,
    ) -> list[Floats]:
        """The embedding of one duplicate of each signature."""
        augmenter, ranges = augmenter_of(augmentation.augmenter), augmentation.ranges
        if augmenter.ON_FEATURES:
            return [augmenter.duplicate(embedding, ranges, rng) for embedding in embeddings]
        return self.embed([augmenter.duplicate(s, ranges, rng) for s in signatures], kind)

    def template(self, references: Sequence[Signature], kind: Kind) -> Template:
        return self._filled_out(references, self.embed(references, kind), kind)

    def revised(
        self, template: Template, kept: Sequence[int], added: Sequence[Signature], kind: Kind
    ) -> Template | None:
        """With only the references at `kept`, and then `added`. None if it must be made anew."""
        return None

    def _filled_out(
        self, references: Sequence[Signature], embeddings: Sequence[Floats], kind: Kind
    ) -> Template:
        count = self.duplicates_for(len(references))
        pairs = zip(references, embeddings, strict=True)
        template = self.fit([self.with_duplicates(*pair, kind, count) for pair in pairs])
        return replace(template, sketch=sketch_of(references))

    def compare(self, template: Template, query: Signature, kind: Kind) -> Match:
        return self.compare_many([template], [query], kind)[0]

    def compare_many(
        self, templates: Sequence[Template], queries: Sequence[Signature], kind: Kind
    ) -> list[Match]:
        """Each query with its own template. They share runs of the encoder, as a GPU needs."""
        pairs = zip(templates, self.embed(queries, kind), strict=True)
        return [Match(float(self.distances(template, [query])[0])) for template, query in pairs]

    def worst_places(
        self, reference: Signature, query: Signature, kind: Kind
    ) -> tuple[list[complex], list[complex]]:
        """On each of the two, where they differ most. Not every model can tell."""
        return [], []
