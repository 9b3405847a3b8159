"""The single verifications behind an error rate, and the worst of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge_agent.release.calibration import Curves, Decision
from edge_agent.release.file import Manifest
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.signature import Signature
from trainer.corpus.writers import Split, Writer
from trainer.evaluation.trials import Gaps, Trials

WORST_PAIRS = 4  # of each sort of query


class Attempt(NamedTuple):
    """One file against one draw of a writer's references."""

    writer: str
    draw: int
    file: str
    truth: str
    """genuine, forged or stranger."""
    distance: float
    score: float
    decision: Decision
    nearest_reference: str


class Pair(NamedTuple):
    attempt: Attempt
    query: Signature
    reference: Signature


def curves_for(writer: Writer, kind: Kind, references: int, manifest: Manifest) -> Curves:
    cards = manifest.calibration.cards if writer.split is Split.CARD else None
    return (cards or manifest.calibration.kinds[kind]).curves(references)


def attempts_on(gaps: Gaps, trials: Trials, kind: Kind, manifest: Manifest) -> Iterator[Pair]:
    """Of the strangers, who grow as the square of the corpus, only those that are accepted."""
    writer, draws = gaps.writer, trials.draws
    curves = curves_for(writer, kind, len(draws[0][0]), manifest)
    thresholds = curves.thresholds(manifest.policy)
    genuine, forged, strangers = map(iter, (trials.genuine, trials.forged, trials.strangers))
    for draw, (chosen, queries) in enumerate(draws, 1):
        others = gaps.others if chosen.max() < len(gaps.strangers) else ()
        for truth, signatures, columns, table, distances in (
            ("genuine", writer.genuine, queries.tolist(), gaps.genuine, genuine),
            ("forged", writer.forged, range(len(writer.forged)), gaps.forged, forged),
            ("stranger", others, range(len(others)), gaps.strangers, strangers),
        ):
            for column, distance in zip(columns, map(float, distances), strict=False):
                decision = thresholds.decide(distance)
                if truth == "stranger" and decision is not Decision.ACCEPT:
                    continue
                query = signatures[column]
                nearest = writer.genuine[chosen[np.argmin(table[chosen, column])]]
                found = round(distance, 6), round(curves.score(distance), 6), decision
                attempt = Attempt(writer.name, draw, query.name, truth, *found, nearest.name)
                yield Pair(attempt, query, nearest)


def worst_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """The best-scoring impostors and the worst-scoring genuine queries, each of another writer."""
    worst: list[Pair] = []
    ranked = sorted(pairs, key=lambda pair: pair.attempt.score)
    for truth, order in (("forged", ranked[::-1]), ("stranger", ranked[::-1]), ("genuine", ranked)):
        by_writer: dict[str, Pair] = {}
        for pair in order:
            if pair.attempt.truth == truth:
                by_writer.setdefault(pair.attempt.writer, pair)
        worst += list(by_writer.values())[:WORST_PAIRS]
    return worst
