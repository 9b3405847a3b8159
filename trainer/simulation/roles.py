"""Share out a corpus's writers among a simulated coordinator, its tills, and a test."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import Role
from edge_agent.store.drills import LEAST
from edge_agent.till.drills import ADVISED_WRITERS
from trainer.corpus.writers import FOLDS, CorpusError, Split, Writer, by_corpus


@dataclass(frozen=True)
class Roles:
    volunteers: list[Writer]
    tills: list[list[Writer]]
    test: list[Writer]


def assign_roles(writers: Sequence[Writer], agents: int, fold: int = 0) -> Roles:
    """`fold` is the test, the next fold volunteers, and the other two are customers."""
    test, volunteers = ([w for w in writers if w.fold == (fold + k) % FOLDS] for k in (0, 1))
    customers = [w for w in writers if w not in test and w not in volunteers]
    if len(test) < 2 or len(volunteers) < 4 or len(customers) < agents:
        raise CorpusError(
            f"{len(writers)} writers are too few for {agents} tills: half of them are customers, "
            "and the coordinator's quarter must be at least 4"
        )
    return Roles(volunteers, deal(customers, agents), test)


def assign_drills(writers: Sequence[Writer], agents: int | None, fold: int, seed: int) -> Roles:
    """`fold` is the test. The others drill, five to a till, and nobody volunteers.

    A till has one corpus, as it has one pad. Every corpus is dealt in the same order, so that a
    person who is in two is held out in both, or in neither.
    """
    test = [writer for writer in writers if writer.fold == fold]
    staff = [writer for writer in writers if writer.fold != fold and _can_drill(writer)]
    people = sorted({writer.person for writer in staff})
    places = dict(zip(people, np.random.default_rng(seed).permutation(len(people)), strict=True))
    corpora = [
        [members[at : at + ADVISED_WRITERS] for at in range(0, len(members), ADVISED_WRITERS)]
        for _, members in sorted(by_corpus(sorted(staff, key=lambda w: places[w.person])).items())
    ]
    in_turn = (till for turn in zip_longest(*corpora, fillvalue=[]) for till in turn)
    tills = [till for till in in_turn if len(till) >= ADVISED_WRITERS - 1][:agents]
    if len(test) < 2 or len(tills) < (agents or 1):
        least = ", ".join(f"{count} {role}" for role, count in LEAST.items())
        raise CorpusError(
            f"these {len(writers)} writers make {len(tills)} tills with drills, and {len(test)} "
            f"test writers; a till takes {ADVISED_WRITERS}, each with signatures: {least}"
        )
    return Roles([], tills, test)


def sittings(writer: Writer) -> tuple[list[Signature], list[Signature]]:
    """What they sign on their first day of drills, and on later ones."""
    first = min(writer.pool, len(writer.genuine) // 2, MAX_REFERENCES)
    first = max(first, LEAST[Role.REFERENCE])
    later = first if writer.split is Split.RANDOM else max(first, writer.pool)
    return writer.genuine[:first], writer.genuine[later:]


def _can_drill(writer: Writer) -> bool:
    return (
        len(sittings(writer)[1]) >= LEAST[Role.GENUINE] and len(writer.forged) >= LEAST[Role.FORGED]
    )


def deal(customers: Sequence[Writer], agents: int) -> list[list[Writer]]:
    """Share writers evenly among tills, keeping together writers who may be one person."""
    ordered = sorted(customers, key=lambda writer: (writer.population, writer.number))
    cuts = [round(till * len(ordered) / agents) for till in range(agents + 1)]
    return [ordered[cuts[till] : cuts[till + 1]] for till in range(agents)]
