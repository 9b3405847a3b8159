"""The protocols: which signatures are references, which are queries, and their distances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edge_agent.arrays import Floats, Ints
from edge_agent.pen.matcher import distance, spread
from edge_agent.pen.signature import Kind, PenSignature, shared_kind
from trainer.corpus.writers import Writer, by_corpus

DRAWS = 10


class Scorer(Protocol):
    """`PenMatcher`, or a baseline."""

    def embed(self, signatures: Sequence[PenSignature], kind: Kind) -> list[Floats]: ...

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats: ...

    def mutual_gaps(self, embeddings: Sequence[Floats]) -> Floats: ...


@dataclass(frozen=True)
class Trials:
    """One writer's distances, over all draws of references."""

    writer: Writer
    genuine: Floats
    forged: Floats
    strangers: Floats
    enrolments: list[Floats]
    """The mutual gaps of each draw's references."""


@dataclass(frozen=True)
class Gaps:
    """From each of a writer's genuine signatures (rows) to the queries. Draws only index it."""

    writer: Writer
    genuine: Floats
    forged: Floats
    strangers: Floats
    """Rows for the reference pool only."""

    def trials(self, references: int, mixed: bool = False, seed: int = 0) -> Trials | None:
        """Draw from the pool or, if `mixed`, from all genuine signatures. None if too few."""
        count, pool = len(self.genuine), self.writer.pool
        if references >= count or (not mixed and references > pool):
            return None
        rng = np.random.default_rng([seed, self.writer.number, references])
        genuine, forged, strangers, enrolments = [], [], [], []
        for _ in range(DRAWS):
            chosen = rng.choice(count if mixed else pool, references, replace=False)
            queries: Ints = np.delete(np.arange(count), chosen) if mixed else np.arange(pool, count)
            enrolments.append(self.genuine[np.ix_(chosen, chosen)])
            room = spread(enrolments[-1])
            genuine.append(distance(self.genuine[np.ix_(chosen, queries)], room))
            forged.append(distance(self.forged[chosen], room))
            if len(pooled := chosen[chosen < pool]) == references:
                strangers.append(distance(self.strangers[pooled], room))
        joined = (np.concatenate([np.empty(0), *parts]) for parts in (genuine, forged, strangers))
        return Trials(self.writer, next(joined), next(joined), next(joined), enrolments)


def richest_kind(writers: Sequence[Writer]) -> Kind:
    return shared_kind(s.kind for writer in writers for s in (*writer.genuine, *writer.forged))


def measure_gaps(
    scorer: Scorer, writers: Sequence[Writer], kind: Kind, most_strangers: int | None = None
) -> Iterator[Gaps]:
    """Strangers are the genuine queries of the corpus's other writers: all, or an even sample."""
    for members in by_corpus(writers).values():
        genuine = [scorer.embed(writer.genuine, kind) for writer in members]
        for writer, own in zip(members, genuine, strict=True):
            strangers = [
                embedding
                for other, embeddings in zip(members, genuine, strict=True)
                if other is not writer
                for embedding in embeddings[other.pool :]
            ]
            if most_strangers is not None and len(strangers) > most_strangers:
                picks = np.linspace(0, len(strangers) - 1, most_strangers).astype(int)
                strangers = [strangers[index] for index in picks]
            yield Gaps(
                writer,
                scorer.mutual_gaps(own),
                _table(scorer, own, scorer.embed(writer.forged, kind)),
                _table(scorer, own[: writer.pool], strangers),
            )


def _table(scorer: Scorer, references: list[Floats], queries: list[Floats]) -> Floats:
    columns = [scorer.gaps(references, query) for query in queries]
    return np.array(columns).reshape(len(queries), len(references)).T


def draw_trials(gaps: Sequence[Gaps], references: int, mixed: bool = False) -> list[Trials]:
    """Trials for the writers that have enough signatures."""
    return [trials for table in gaps if (trials := table.trials(references, mixed))]
