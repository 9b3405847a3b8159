"""Keep print that the finder may have left from deciding a verdict. It would match anyone's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from edge_agent.errors import EnrolmentError
from edge_agent.matchers.verdict import Verdict, at_best_review, doubted
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.search import findings_of
from edge_agent.signatures.signature import Signature

SHARED_PRINT = "part of the references is identical, so it is print and not handwriting"
UNCLEAR = "the references are hard to tell from the print around them"
SEVERAL = "it holds several signatures"
UNSAVED = "the stored references hold print that cannot be taken out"
ENROL_ANEW = "no signature is accepted without a review until the customer is enrolled anew"
LEFT_OUT = "was left out"

# Shares of the ink's edges. Two signings of one long, smooth flourish can reach 0.2.
MOST_IN_TWO = 0.25
MOST_IN_ALL = 0.1


def doubt_about(references: Sequence[Signature]) -> str:
    """Why nothing can be accepted on these references. Empty if they are sound."""
    pictures = [one for one in references if isinstance(one, ImageSignature)]
    doubts = set(map(doubt_of, pictures))
    if UNSAVED in doubts:
        return UNSAVED
    if len(pictures) > 1 and _share_print(pictures):
        return SHARED_PRINT
    return UNCLEAR * any(doubts)


def doubt_of(reference: Signature) -> str:
    """A query may be any of its document's signatures, but a reference must be the customer's."""
    if not (findings := findings_of(reference)):
        return ""
    if rivals := [other.place for other in findings[1:] if not other.doubt]:
        return f"{SEVERAL} ({findings[0].place}; {rivals[0]})"
    return findings[0].doubt


def sound_ones(references: Sequence[Signature]) -> list[int]:
    """The positions of those that were cleaned beyond doubt, or of all if none was."""
    doubts = list(map(doubt_of, references))
    if all(doubts) and (signed := [at for at, why in enumerate(doubts) if why.startswith(SEVERAL)]):
        name = references[signed[0]].name or f"reference {signed[0] + 1}"
        raise EnrolmentError(f"{name}: {doubts[signed[0]]}; name the page or the region", signed)
    return [at for at, doubt in enumerate(doubts) if not doubt or all(doubts)]


def with_doubts(verdict: Verdict, query: Signature, about_references: str | None) -> Verdict:
    """It says where the query was found, and is no `accept` if any cleaning is in doubt."""
    if findings := findings_of(query):
        verdict = replace(verdict, place=findings[0].place)
        if len(findings) > 1:
            others = f"the document has {len(findings)} signatures; only the likeliest was tried"
            verdict = replace(verdict, reasons=[*verdict.reasons, others])
        if findings[0].doubt:
            verdict = at_best_review(verdict, findings[0].doubt)
    if about_references == UNSAVED:  # they would reject the customer too
        return doubted(verdict, UNSAVED)
    return at_best_review(verdict, about_references) if about_references else verdict


def warning_about(doubt: str | None) -> list[str]:
    return [f"{doubt}; {ENROL_ANEW}"] if doubt else []


def _share_print(pictures: Sequence[ImageSignature]) -> bool:
    from edge_agent.guards.identical import Edges  # it needs the image extra

    edges = [Edges(picture.ink.mask()) for picture in pictures]
    shares = [first.share_in(second) for first, second in combinations(edges, 2)]
    return max(shares) > MOST_IN_TWO or (len(shares) > 1 and bool(np.mean(shares) > MOST_IN_ALL))
