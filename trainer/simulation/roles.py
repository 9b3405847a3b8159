"""Share out a corpus's writers among a simulated coordinator, its tills, and a test."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainer.corpus.writers import FOLDS, CorpusError, Writer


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


def deal(customers: Sequence[Writer], agents: int) -> list[list[Writer]]:
    """Share writers evenly among tills, keeping together writers who may be one person."""
    ordered = sorted(customers, key=lambda writer: (writer.population, writer.number))
    cuts = [round(till * len(ordered) / agents) for till in range(agents + 1)]
    return [ordered[cuts[till] : cuts[till + 1]] for till in range(agents)]
