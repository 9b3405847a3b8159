"""The protocols: which signatures are references, which are queries, and their distances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from edge_agent.arrays import Floats, Ints
from edge_agent.kinds import Kind, shared_kind
from edge_agent.matching.elastic import distance, spread
from edge_agent.matching.matcher import Matcher, mutual_gaps
from trainer.corpus.writers import Split, Writer, by_corpus

DRAWS = 10
RANDOM_QUERIES = 10


class Scorer(Protocol):
    """A `Matcher`, or a baseline."""

    def embed(self, signatures: Sequence[Any], kind: Kind) -> list[Floats]: ...

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats: ...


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
class Embedded:
    """For templates that are more than their references: an SVM's, or ones with duplicates."""

    matcher: Matcher
    genuine: list[list[Floats]]
    """Each is followed by its duplicates."""
    forged: list[Floats]
    strangers: list[Floats]

    def distances(self, chosen: Ints, queries: Ints) -> list[Floats]:
        keep = 1 + self.matcher.duplicates_for(len(chosen))
        template = self.matcher.fit([self.genuine[index][:keep] for index in chosen])
        groups = [self.genuine[index][0] for index in queries], self.forged, self.strangers
        return [self.matcher.distances(template, group) for group in groups]


@dataclass(frozen=True)
class Gaps:
    """From each of a writer's genuine signatures (rows) to the queries. Draws only index it."""

    writer: Writer
    genuine: Floats
    forged: Floats
    strangers: Floats
    """Rows for the reference pool only."""
    embedded: Embedded | None = None

    def trials(self, references: int, mixed: bool = False, seed: int = 0) -> Trials | None:
        """Draw from the pool or, if `mixed`, from all genuine signatures. None if too few."""
        count, pool = len(self.genuine), self.writer.pool
        if references >= count or (not mixed and references > pool):
            return None
        rng = np.random.default_rng([seed, self.writer.number, references])
        draws, enrolments = [], []
        for _ in range(DRAWS):
            chosen = rng.choice(count if mixed else pool, references, replace=False)
            queries: Ints = np.delete(np.arange(count), chosen)
            if self.writer.split is Split.RANDOM:
                queries = rng.permutation(queries)[:RANDOM_QUERIES]
            elif not mixed:
                queries = np.arange(pool, count)
            enrolments.append(self.genuine[np.ix_(chosen, chosen)])
            draws.append(self._distances(chosen, queries, spread(enrolments[-1])))
        genuine, forged, strangers = (np.concatenate(part) for part in zip(*draws, strict=True))
        return Trials(self.writer, genuine, forged, strangers, enrolments)

    def _distances(self, chosen: Ints, queries: Ints, room: float) -> list[Floats]:
        if self.embedded and not self.embedded.matcher.is_pairwise(len(chosen)):
            return self.embedded.distances(chosen, queries)
        pooled = chosen.max() < len(self.strangers)
        return [
            distance(self.genuine[np.ix_(chosen, queries)], room),
            distance(self.forged[chosen], room),
            distance(self.strangers[chosen], room) if pooled else np.empty(0),
        ]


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
                for embedding in _queries(other, embeddings)
            ]
            if most_strangers is not None and len(strangers) > most_strangers:
                picks = np.linspace(0, len(strangers) - 1, most_strangers).astype(int)
                strangers = [strangers[index] for index in picks]
            forged, embedded = scorer.embed(writer.forged, kind), None
            if isinstance(scorer, Matcher) and not scorer.is_pairwise(1):
                pairs, count = zip(writer.genuine, own, strict=True), scorer.duplicates_for(1)
                filled = [scorer.with_duplicates(*pair, kind, count) for pair in pairs]
                embedded = Embedded(scorer, filled, forged, strangers)
            yield Gaps(
                writer,
                mutual_gaps(scorer.gaps, own),
                _table(scorer, own, forged),
                _table(scorer, own[: writer.pool], strangers),
                embedded,
            )


def _queries(writer: Writer, genuine: list[Floats]) -> list[Floats]:
    return genuine[-RANDOM_QUERIES if writer.split is Split.RANDOM else writer.pool :]


def _table(scorer: Scorer, references: list[Floats], queries: list[Floats]) -> Floats:
    columns = [scorer.gaps(references, query) for query in queries]
    return np.array(columns).reshape(len(queries), len(references)).T


def draw_trials(gaps: Sequence[Gaps], references: int, mixed: bool = False) -> list[Trials]:
    """Trials for the writers that have enough signatures."""
    return [trials for table in gaps if (trials := table.trials(references, mixed))]
