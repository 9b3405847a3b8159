"""Refuse references that repeat each other, or are not all by one writer."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.errors import EnrolmentError
from edge_agent.guards.replay import Trace
from edge_agent.matchers.matcher import FEW_REFERENCES, Matcher, Template
from edge_agent.release.calibration import RATES, Calibration, Curves, KindCalibration
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.signature import Signature, as_modality

MAX_REFERENCES = 12
ADVISED_REFERENCES = 5

Distances = Callable[[list[int], list[int]], Floats]
"""From a template of the references at the first positions, to those at the second."""


class CopiedError(EnrolmentError):
    def __init__(self, message: str, copied: dict[int, int]):
        super().__init__(message, sorted(copied))
        self.copied = copied
        """For the position of each copy, that of its original."""

    def renumber(self, positions: list[int]) -> None:
        super().renumber(positions)
        self.copied = {positions[copy]: positions[of] for copy, of in self.copied.items()}


class TwoWritersError(EnrolmentError):
    """The pen captures and the pictures are not by one person."""


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_REFERENCES:
        raise EnrolmentError(
            f"enrolment takes 1 to {MAX_REFERENCES} references, not {count}; "
            f"{ADVISED_REFERENCES} are advised"
        )


def vetted_template(
    traces: Sequence[Trace], matcher: Matcher, calibration: Calibration, kind: Kind
) -> Template:
    """Of the references that these are the traces of."""
    references = [trace.signature for trace in traces]
    names = [r.name or f"reference {number}" for number, r in enumerate(references, 1)]
    template, limits = matcher.template(references, kind), calibration.kinds[kind]
    originals = template.embeddings[:: len(template.embeddings) // len(references)]
    _refuse_copies(traces, matcher.mutual_gaps(originals) < limits.copy_gap, names)
    # A small group is calibrated with its duplicates, which the whole template may lack.
    filled = [
        matcher.with_duplicates(reference, embedding, kind, matcher.duplicates_for(1))
        for reference, embedding in zip(references, originals, strict=True)
    ]

    def distances(group: list[int], others: list[int]) -> Floats:
        kept = 1 + matcher.duplicates_for(len(group))
        fitted = matcher.fit([filled[at][:kept] for at in group])
        return matcher.distances(fitted, [originals[at] for at in others])

    _refuse_outsiders(outsiders(len(references), distances, limits), names)
    return template


def _refuse_copies(traces: Sequence[Trace], alike: Bools, names: Sequence[str]) -> None:
    """A copy would vouch for its original, and make the writer look steadier than they are."""
    copied = {}
    for i, j in combinations(range(len(traces)), 2):
        # Both ways round, since either may be the one that was cut or added to.
        if j not in copied and (
            alike[i, j]
            or traces[j].repeats([traces[i].data])
            or traces[i].repeats([traces[j].data])
        ):
            copied[j] = i
    if copied:
        repeats = ", ".join(f"{names[j]} repeats {names[copied[j]]}" for j in sorted(copied))
        raise CopiedError(f"{repeats}: each reference must be signed anew", copied)


def _refuse_outsiders(culprits: list[int], names: Sequence[str]) -> None:
    if not culprits:
        return
    odd = ", ".join(names[at] for at in culprits)
    if kept := [name for at, name in enumerate(names) if at not in culprits]:
        fault = f"{odd} looks like someone else's signature beside {kept[0]}"
    else:
        fault = f"of {odd}, one looks like someone else's signature"
    raise EnrolmentError(f"{fault}; check the files, or have the customer sign again", culprits)


def outsiders(count: int, distances: Distances, limits: KindCalibration) -> list[int]:
    """The references outside the largest group by one writer. In a tie, that is all of them.

    A group starts with the most typical reference, and takes in the nearest while that is
    within its limit. So none is judged by a spread that it has widened itself, and two by a
    stranger cannot vouch for each other.
    """
    if count == 1:
        return []

    def excess(group: list[int], others: list[int]) -> Floats:
        return distances(group, others) - _limit(limits.curves(len(group)), count <= FEW_REFERENCES)

    groups, left, paired = [], list(range(count)), np.zeros((count, count))
    for at in left:
        others = left[:at] + left[at + 1 :]
        paired[at, others] = excess([at], others)
    while left:
        group = [left.pop(paired[left][:, left].sum(axis=1).argmin())]
        while left:
            # A few references are often alike by chance, so the nearest alone has half the say.
            away = excess(group, left) + paired[group][:, left].min(axis=0)
            if not away.min() <= 0:
                break
            group.append(left.pop(away.argmin()))
        groups.append(group)
    *smaller, largest = sorted(groups, key=len)
    tied = any(len(group) == len(largest) for group in smaller)
    return [at for at in range(count) if tied or at not in largest]


def _limit(curves: Curves, few: bool = False) -> float:
    """The distance past which a reference is taken for a stranger's."""
    strangers, genuine, at = curves.strangers, curves.genuine, RATES.index
    # Let in 0.2% of strangers, or as few as 0.02% where genuine signatures need less room.
    limit = min(max(genuine[at(0.035)], strangers[at(0.0002)]), strangers[at(0.002)])
    # A model too weak for that must let most customers enrol, but never over 5% of strangers.
    # Among `few` references nothing else would show a stranger up, so fewer get that allowance.
    return min(max(limit, genuine[at(0.35 if few else 0.2)]), strangers[at(0.05)])


def check_same_writer(
    pens: Sequence[Signature],
    pictures: Sequence[Signature],
    matcher: Matcher,
    calibration: Calibration,
) -> None:
    """Refuse pen captures and pictures that are plainly by two people. It takes an image model."""
    drawn = [as_modality(pen, Modality.IMAGE) for pen in pens]
    fewer, more = sorted((drawn, pictures), key=len)
    template = matcher.template(more, Kind.IMAGE)
    nearest = matcher.distances(template, matcher.embed(fewer, Kind.IMAGE)).min()
    limits = calibration.cards or calibration.kinds[Kind.IMAGE]
    if not nearest <= _limit(limits.curves(len(more))):
        raise TwoWritersError(
            "the pen captures and the pictures look like two people's signatures; "
            "check the files, or replace all of the customer's references"
        )
