"""Refuse references that repeat each other, or are not all by one writer."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.errors import EnrolmentError
from edge_agent.matchers.matcher import Matcher, Template
from edge_agent.release.calibration import Calibration, KindCalibration
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.signature import Signature, as_modality

MAX_REFERENCES = 12
ADVISED_REFERENCES = 5


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_REFERENCES:
        raise EnrolmentError(
            f"enrolment takes 1 to {MAX_REFERENCES} references, not {count}; "
            f"{ADVISED_REFERENCES} are advised"
        )


def vetted_template(
    references: Sequence[Signature], matcher: Matcher, calibration: Calibration, kind: Kind
) -> Template:
    template = matcher.template(references, kind)
    originals = template.embeddings[:: len(template.embeddings) // len(references)]
    names = [r.name or f"reference {number}" for number, r in enumerate(references, 1)]
    check_references(matcher.mutual_gaps(originals), names, calibration.kinds[kind])
    return template


def check_references(gaps: Floats, names: Sequence[str], limits: KindCalibration) -> None:
    """Refuse a repeated capture, and references that are not all by one writer."""
    for i, j in combinations(range(len(gaps)), 2):
        if gaps[i, j] < limits.copy_gap:
            raise EnrolmentError(
                f"{names[j]} repeats {names[i]}: each reference must be signed anew", [j]
            )
    # Chains of similar references, so that two by a stranger cannot vouch for each other.
    linked = np.linalg.matrix_power(gaps <= limits.stranger_gap, len(gaps))
    majority = linked[linked.sum(axis=1).argmax()]
    if not majority.all():
        odd = ", ".join(name for name, kept in zip(names, majority, strict=True) if not kept)
        raise EnrolmentError(
            f"{odd} looks like someone else's signature beside {names[majority.argmax()]}; "
            "check the files, or have the customer sign again",
            np.flatnonzero(~majority).tolist(),
        )


def check_same_writer(
    pens: Sequence[Signature],
    pictures: Sequence[Signature],
    matcher: Matcher,
    calibration: Calibration,
) -> None:
    """Refuse pen captures and pictures that are plainly by two people. It takes an image model."""
    drawn = matcher.embed([as_modality(pen, Modality.IMAGE) for pen in pens], Kind.IMAGE)
    gaps = [matcher.gaps(drawn, picture) for picture in matcher.embed(pictures, Kind.IMAGE)]
    if np.min(gaps) > calibration.kinds[Kind.IMAGE].stranger_gap:
        raise EnrolmentError(
            "the pen captures and the pictures look like two people's signatures; "
            "check the files, or replace all of the customer's references"
        )
