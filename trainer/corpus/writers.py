"""Writers, and splitting them so that no person is on both sides."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import PurePath

import numpy as np

from broker.support.errors import TillsignError
from edge_agent.learning.episodes import Signer
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import as_modality

FOLDS = 4
SYNTHETIC_PREFIX = "synthetic-"
SCANS, CARDS = "-scans", "-cards"
"""The corpus NAME-scans holds scans by the writers of the pen corpus NAME."""


class CorpusError(TillsignError):
    """A corpus cannot be read, or is too small for the job."""


class Split(StrEnum):
    """How a writer's references are set apart from the queries."""

    LATER_DAY = "later-day"
    REF_FILES = "ref-files"
    FIRST_HALF = "first-half"
    RANDOM = "random"
    """For scans, which have no order. The pool is every genuine signature."""
    CARD = "card"
    """The references are scans, and the queries are pen captures."""


@dataclass(frozen=True, eq=False)
class Writer(Signer):
    corpus: str
    name: str
    number: int
    """Sets the fold."""
    population: str
    split: Split
    pool: int
    """The first `pool` genuine signatures are references, and the rest are queries."""
    tuned_on: Sequence[str] = ()
    """For a synthetic writer, the hashes of the volunteers on whom its generator was tuned."""

    @property
    def fold(self) -> int:
        return self.number % FOLDS

    @property
    def person(self) -> tuple[str, int]:
        """Equal for writers who may be the same person."""
        return self.population.removesuffix(SCANS).removesuffix(CARDS), self.number

    @property
    def synthetic(self) -> bool:
        return self.name.startswith(SYNTHETIC_PREFIX)

    @property
    def hashes(self) -> set[str]:
        """Hashes that recognise the writer, even in a renamed or converted corpus."""
        person = hashlib.sha256("{}/{}".format(*self.person).encode()).hexdigest()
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


def with_cards(writers: Sequence[Writer]) -> list[Writer]:
    """Add a writer for each person who has scans, and pen captures that were drawn as ink.

    A scan and a pen file of one name are one signing, so that pen file is left out.
    """
    scanned = {w.person: w for w in writers if w.population.endswith(SCANS)}
    cards = []
    for pen in writers:
        if (scans := scanned.get(pen.person, pen)) is not pen:
            card = scans.genuine[: len(pen.genuine) // 2]
            signings = {PurePath(signature.name).stem for signature in card} - {""}
            visits = [s for s in pen.genuine if PurePath(s.name).stem not in signings]
            name = pen.population + CARDS
            joined = card + visits, pen.forged, name, pen.name, pen.number, name
            cards.append(Writer(*joined, Split.CARD, len(card)))
    return [*writers, *cards]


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
    for population, members in grouped(candidates, lambda writer: writer.person[0]).items():
        numbers = sorted({writer.number for writer in members})
        if share and len(numbers) >= 4:
            count = min(max(2, round(share * len(numbers))), len(numbers) - 2)
            chosen = np.random.default_rng(seed).choice(numbers, count, replace=False)
            held |= {(population, int(number)) for number in chosen}
    if share and not held:
        raise CorpusError("a corpus needs at least 4 writers: 2 to train on and 2 to validate on")
    validation = [w for w in writers if w.person in held]
    return [w for w in writers if w.person not in held], validation
