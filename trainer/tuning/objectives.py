"""What a swarm minimises. Each objective measures writers one by one, so they can be shared out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import silhouette_score

from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Augmentation
from edge_agent.matchers.matcher import FEW_REFERENCES, Matcher
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.signature import Signature
from trainer.corpus.writers import Writer
from trainer.evaluation.metrics import equal_error


@dataclass(frozen=True)
class Subject:
    """One writer, embedded once."""

    signatures: list[Signature]
    embeddings: list[Floats]
    impostors: list[Floats]
    kind: Kind


def subject_of(matcher: Matcher, writer: Writer, other: Writer, count: int, kind: Kind) -> Subject:
    """Its signatures are spread over all days. Without forgeries, `other` is the impostor."""
    picks = np.unique(np.linspace(0, len(writer.genuine) - 1, count).round().astype(int))
    signatures = [writer.genuine[index] for index in picks]
    impostors = (writer.forged or other.genuine)[:count]
    return Subject(
        signatures, matcher.embed(signatures, kind), matcher.embed(impostors, kind), kind
    )


def silhouette(
    matcher: Matcher, subject: Subject, augmentation: Augmentation, rng: np.random.Generator
) -> float:
    """How far real signatures and their duplicates form two clusters. 0 is not at all."""
    count = augmentation.duplicates
    duplicates = matcher.embed_duplicates(
        subject.signatures * count, subject.embeddings * count, subject.kind, augmentation, rng
    )
    gaps = matcher.mutual_gaps(subject.embeddings + duplicates)
    synthetic = np.arange(len(gaps)) >= len(subject.embeddings)
    return abs(float(silhouette_score(gaps, synthetic, metric="precomputed")))


def lone_reference_distances(
    matcher: Matcher, subject: Subject, augmentation: Augmentation, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Genuine and impostors' distances, with each of the first signatures enrolled by itself."""
    count, enrolled = augmentation.duplicates, min(FEW_REFERENCES, len(subject.signatures) - 1)
    genuine, impostors = [], []
    for signature, embedding in zip(
        subject.signatures[:enrolled], subject.embeddings, strict=False
    ):
        duplicates = matcher.embed_duplicates(
            [signature] * count, [embedding] * count, subject.kind, augmentation, rng
        )
        template = matcher.fit([[embedding, *duplicates]])
        genuine.append(matcher.distances(template, subject.embeddings[enrolled:]))
        impostors.append(matcher.distances(template, subject.impostors))
    return np.concatenate(genuine), np.concatenate(impostors)


def shared_eer(writers: Sequence[tuple[Floats, Floats]]) -> float:
    genuine, impostors = zip(*writers, strict=True)
    return equal_error(np.concatenate(genuine), np.concatenate(impostors))[0]
