"""The protocols: which signatures are references, which are queries, and their distances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from broker.support.parallel import mapped
from edge_agent.arrays import Floats, Ints
from edge_agent.augment.trial import as_tried
from edge_agent.guards.references import Distances
from edge_agent.matchers.elastic import distance, spread
from edge_agent.matchers.matcher import Matcher, Template, mutual_gaps
from edge_agent.signatures.kinds import Kind, shared_kind
from edge_agent.signatures.signature import Signature
from trainer.corpus.writers import Split, Writer, by_corpus

DRAWS = 10
RANDOM_QUERIES = 10
MOST_WITHOUT_RHYTHM = 0.25

T = TypeVar("T")
Groups = list[list[Floats]]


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
    enrolments: list[Distances]
    """Among each draw's references, for the check that enrolment makes."""
    draws: Sequence[tuple[Ints, Ints]]
    """Which of the genuine signatures were each draw's references, and which its queries."""
    hurried: dict[str, Floats] = field(default_factory=dict)
    """The forgeries at each other pace."""


@dataclass(frozen=True)
class Embedded:
    """For templates that are more than their references: an SVM's, or ones with duplicates."""

    matcher: Matcher
    genuine: list[list[Floats]]
    """Each is followed by its duplicates."""
    forged: list[list[Floats]]
    """As recorded, and then at each other pace."""
    strangers: list[Floats]

    def template(self, chosen: Ints) -> Template:
        keep = 1 + self.matcher.duplicates_for(len(chosen))
        return self.matcher.fit([self.genuine[index][:keep] for index in chosen])

    def distances(self, chosen: Ints, queries: Ints) -> list[Floats]:
        template = self.template(chosen)
        groups = [self.genuine[index][0] for index in queries], self.strangers, *self.forged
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
    others: Sequence[Signature] = ()
    """The strangers' signatures."""
    hurried: dict[str, Floats] = field(default_factory=dict)
    """As `forged`, at each other pace."""

    def trials(self, references: int, mixed: bool = False) -> Trials | None:
        """Draw from the pool or, if `mixed`, from all genuine signatures. None if too few."""
        count, pool = len(self.genuine), self.writer.pool
        if references >= count or (not mixed and references > pool):
            return None
        rng = np.random.default_rng([0, self.writer.number, references])
        draws, distances = [], []
        enrolments: list[Distances] = []
        for _ in range(DRAWS):
            chosen = rng.choice(count if mixed else pool, references, replace=False)
            queries: Ints = np.delete(np.arange(count), chosen)
            if self.writer.split is Split.RANDOM:
                queries = rng.permutation(queries)[:RANDOM_QUERIES]
            elif not mixed:
                queries = np.arange(pool, count)
            enrolments.append(partial(self._among, chosen))
            draws.append((chosen, queries))
            distances.append(self._distances(chosen, queries))
        genuine, strangers, forged, *quick = map(np.concatenate, zip(*distances, strict=True))
        hurried = dict(zip(self.hurried, quick, strict=True))
        # Each check of an SVM's references fits many more SVMs, so one draw stands for all.
        checked = enrolments[: 1 if self.embedded else None]
        return Trials(self.writer, genuine, forged, strangers, checked, draws, hurried)

    def _among(self, chosen: Ints, group: list[int], others: list[int]) -> Floats:
        references, queries = chosen[group], chosen[others]
        if (embedded := self.embedded) and not embedded.matcher.is_pairwise(len(references)):
            asked = [embedded.genuine[at][0] for at in queries]
            return embedded.matcher.distances(embedded.template(references), asked)
        return distance(self.genuine[np.ix_(references, queries)], self._spread(references))

    def _spread(self, chosen: Ints) -> float:
        return spread(self.genuine[np.ix_(chosen, chosen)])

    def _distances(self, chosen: Ints, queries: Ints) -> list[Floats]:
        if self.embedded and not self.embedded.matcher.is_pairwise(len(chosen)):
            return self.embedded.distances(chosen, queries)
        pooled, room = chosen.max() < len(self.strangers), self._spread(chosen)
        return [
            distance(self.genuine[np.ix_(chosen, queries)], room),
            distance(self.strangers[chosen], room) if pooled else np.empty(0),
            *(distance(table[chosen], room) for table in (self.forged, *self.hurried.values())),
        ]


def richest_kind(writers: Sequence[Writer]) -> Kind:
    """A few of a terminal's captures are too slow to show their rhythm. The rest still count."""
    kinds = [s.kind for writer in writers for s in (*writer.genuine, *writer.forged)]
    few = 0 < kinds.count(Kind.SHAPE) < MOST_WITHOUT_RHYTHM * len(kinds)
    return Kind.RHYTHM if few else shared_kind(kinds)


def measure_gaps(
    scorer: Scorer,
    writers: Sequence[Writer],
    kind: Kind,
    most_strangers: int | None = None,
    jobs: int = 1,
    paces: bool = False,
) -> Iterator[Gaps]:
    """Strangers are the genuine queries of the corpus's other writers: all, or an even sample.

    With `paces`, real forgeries are also tried as from forgers who mind the pace.
    """
    for members in by_corpus(writers).values():
        corpus, indices = _Corpus(scorer, members, kind, most_strangers, paces), range(len(members))
        corpus.genuine = list(mapped(corpus.embed, indices, jobs))
        for index, (tables, hurried, embeddings) in enumerate(
            mapped(corpus.measure, indices, jobs)
        ):
            embedded = None
            if embeddings and isinstance(scorer, Matcher):
                embedded = Embedded(scorer, *embeddings, corpus.strangers(index, corpus.genuine))
            others = corpus.strangers(index, [writer.genuine for writer in members])
            yield Gaps(members[index], *tables, embedded, others, hurried)


@dataclass
class _Corpus:
    """Its methods take a writer's index and give plain arrays, so that processes can share them."""

    scorer: Scorer
    writers: list[Writer]
    kind: Kind
    most_strangers: int | None
    paces: bool
    genuine: list[list[Floats]] = field(default_factory=list)

    def embed(self, index: int) -> list[Floats]:
        writer = self.writers[index]
        tried = as_tried(writer.genuine, [], self.kind, writer.pool)
        return self.scorer.embed(tried.genuine, self.kind)

    def strangers(self, index: int, genuine: Sequence[Sequence[T]]) -> list[T]:
        """Picked from each writer's genuine signatures, or from their embeddings."""
        strangers = [
            query
            for other, own in zip(self.writers, genuine, strict=True)
            if other is not self.writers[index]
            for query in _queries(other, own)
        ]
        if self.most_strangers is None or len(strangers) <= self.most_strangers:
            return strangers
        picks = np.linspace(0, len(strangers) - 1, self.most_strangers).astype(int)
        return [strangers[pick] for pick in picks]

    def measure(
        self, index: int
    ) -> tuple[tuple[Floats, Floats, Floats], dict[str, Floats], tuple[Groups, Groups] | None]:
        """The tables of gaps, those of hurried forgeries and, if needed, the embeddings."""
        scorer, writer, own = self.scorer, self.writers[index], self.genuine[index]
        paces = self.paces and not writer.synthetic
        tried = as_tried(writer.genuine, writer.forged, self.kind, writer.pool, paces)
        forged = [scorer.embed(s, self.kind) for s in (tried.forged, *tried.hurried.values())]
        recorded, *quick = (_table(scorer, own, embeddings) for embeddings in forged)
        strangers = _table(scorer, own[: writer.pool], self.strangers(index, self.genuine))
        tables = mutual_gaps(scorer.gaps, own), recorded, strangers
        hurried = dict(zip(tried.hurried, quick, strict=True))
        if not isinstance(scorer, Matcher) or scorer.is_pairwise(1):
            return tables, hurried, None
        pairs, count = zip(tried.genuine, own, strict=True), scorer.duplicates_for(1)
        filled = [scorer.with_duplicates(*pair, self.kind, count) for pair in pairs]
        return tables, hurried, (filled, forged)


def _queries(writer: Writer, genuine: Sequence[T]) -> Sequence[T]:
    return genuine[-RANDOM_QUERIES if writer.split is Split.RANDOM else writer.pool :]


def _table(scorer: Scorer, references: list[Floats], queries: list[Floats]) -> Floats:
    columns = [scorer.gaps(references, query) for query in queries]
    return np.array(columns).reshape(len(queries), len(references)).T


def draw_trials(gaps: Sequence[Gaps], references: int, mixed: bool = False) -> list[Trials]:
    """Trials for the writers that have enough signatures."""
    return [trials for table in gaps if (trials := table.trials(references, mixed))]
