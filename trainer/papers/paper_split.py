"""The first paper's split: every writer gives four fifths to training, and the rest to the test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_agent.signatures.signature import Signature
from trainer.corpus.writers import CorpusError, Split, Writer

TEST_SHARE = 0.2
LEAST = 3  # of each class: two to train on, and one to test


@dataclass(frozen=True)
class PaperSplit:
    """The same writers in both lists, in a random order that keeps one person's together."""

    training: list[Writer]
    test: list[Writer]

    def enrolled(self) -> list[Writer]:
        """For a verifier: references from the training signatures, and the test as queries."""
        return [
            replace(test, genuine=own.genuine + test.genuine, pool=len(own.genuine))
            for own, test in zip(self.training, self.test, strict=True)
        ]

    def share(self, part: float) -> int:
        """About that part of the writers, without parting two who may be one person."""
        persons = [(writer.population, writer.number) for writer in self.training]
        count = round(part * len(persons))
        while 0 < count < len(persons) and persons[count] == persons[count - 1]:
            count += 1
        return count


def split_signatures(writers: Sequence[Writer], seed: int) -> PaperSplit:
    rng = np.random.default_rng(seed)
    persons = sorted({(writer.population, writer.number) for writer in writers})
    places = dict(zip(persons, rng.permutation(len(persons)).tolist(), strict=True))
    split = PaperSplit([], [])

    def divide(signatures: list[Signature]) -> tuple[list[Signature], list[Signature]]:
        held = rng.permutation(len(signatures)) < max(round(TEST_SHARE * len(signatures)), 1)
        pairs = list(zip(signatures, held, strict=True))
        return [s for s, out in pairs if not out], [s for s, out in pairs if out]

    for writer in sorted(writers, key=lambda writer: places[writer.population, writer.number]):
        if min(len(writer.genuine), len(writer.forged)) < LEAST:
            raise CorpusError(
                f"this paper needs {LEAST} genuine and {LEAST} forged signatures of every writer, "
                f"and {writer.name} has {len(writer.genuine)} and {len(writer.forged)}"
            )
        parts = (split.training, split.test), divide(writer.genuine), divide(writer.forged)
        for side, genuine, forged in zip(*parts, strict=True):
            pool = len(genuine) // 2
            side.append(
                replace(writer, genuine=genuine, forged=forged, split=Split.FIRST_HALF, pool=pool)
            )
    return split
