"""Writers, and splitting them so that no person is on both sides."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from broker.support.errors import TillsignError
from edge_agent.learning.episodes import Signer
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import as_modality

FOLDS = 4
SYNTHETIC_PREFIX = "synthetic-"


class CorpusError(TillsignError):
    """A corpus cannot be read, or is too small for the job."""


class Split(StrEnum):
    """How a writer's references are set apart from the queries."""

    LATER_DAY = "later-day"
    REF_FILES = "ref-files"
    FIRST_HALF = "first-half"
    RANDOM = "random"
    """For scans, which have no order. The pool is every genuine signature."""


@dataclass(frozen=True, eq=False)
class Writer(Signer):
    corpus: str
    name: str
    number: int
    """Sets the fold."""
    population: str
    """Writers of one population and number may be the same person."""
    split: Split
    pool: int
    """The first `pool` genuine signatures are references, and the rest are queries."""

    @property
    def fold(self) -> int:
        return self.number % FOLDS

    @property
    def synthetic(self) -> bool:
        return self.name.startswith(SYNTHETIC_PREFIX)

    @property
    def hashes(self) -> set[str]:
        """Hashes that recognise the writer, even in a renamed or converted corpus."""
        person = hashlib.sha256(f"{self.population}/{self.number}".encode()).hexdigest()
        return {mark[:12] for mark in (person, *(s.fingerprint for s in self.genuine))}


def modality_of(writers: Iterable[Writer]) -> Modality:
    """What a model for all of these must take: pictures, if there are any."""
    kinds = {s.kind.modality for writer in writers for s in (*writer.genuine, *writer.forged)}
    return Modality.IMAGE if Modality.IMAGE in kinds else Modality.PEN


def in_modality(writers: Iterable[Writer], modality: Modality) -> list[Writer]:
    """For an image model, pen captures are drawn as ink."""
    return [
        replace(
            writer,
            genuine=[as_modality(signature, modality) for signature in writer.genuine],
            forged=[as_modality(signature, modality) for signature in writer.forged],
        )
        for writer in writers
    ]


def hashes_of(writers: Iterable[Writer]) -> set[str]:
    return {mark for writer in writers for mark in writer.hashes}


def refuse_seen(writers: Sequence[Writer], seen: Iterable[str], purpose: str) -> None:
    known = set(seen)
    if met := [writer for writer in writers if writer.hashes & known]:
        raise CorpusError(
            f"the model has seen {len(met)} of these {len(writers)} writers, such as "
            f"{met[0].name} of {met[0].corpus}, so they cannot {purpose}"
        )


def grouped(writers: Iterable[Writer], key: Callable[[Writer], str]) -> dict[str, list[Writer]]:
    groups = defaultdict(list)
    for writer in writers:
        groups[key(writer)].append(writer)
    return dict(groups)


def by_corpus(writers: Iterable[Writer]) -> dict[str, list[Writer]]:
    return grouped(writers, lambda writer: writer.corpus)


def hold_out(
    writers: Sequence[Writer], share: float, seed: int
) -> tuple[list[Writer], list[Writer]]:
    """Training and validation writers. Each population gives its share, and at least two.

    Synthetic writers validate only where there are no real ones.
    """
    held: set[tuple[str, int]] = set()
    candidates = [writer for writer in writers if not writer.synthetic] or writers
    for population, members in grouped(candidates, lambda writer: writer.population).items():
        numbers = sorted({writer.number for writer in members})
        if share and len(numbers) >= 4:
            count = min(max(2, round(share * len(numbers))), len(numbers) - 2)
            chosen = np.random.default_rng(seed).choice(numbers, count, replace=False)
            held |= {(population, int(number)) for number in chosen}
    if share and not held:
        raise CorpusError("a corpus needs at least 4 writers: 2 to train on and 2 to validate on")
    validation = [w for w in writers if (w.population, w.number) in held]
    return [w for w in writers if (w.population, w.number) not in held], validation
