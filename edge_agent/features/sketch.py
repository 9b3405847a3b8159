"""Set a signature beside its references, before any match: turned like them, and without taps.

A sketch is what that takes of the references: their ink's layout, then a pen's small marks.
"""

from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.pen.path import Path
from edge_agent.features.pen.taps import marks_of, taps
from edge_agent.features.turning import LAYOUT_SIZE, layout_of, turned_alike, turned_to
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

LEAST_WITNESSES = 2
"""Other references that must lack a mark, before it is taken out of one."""


def sketch_of(references: Sequence[Signature]) -> Floats:
    return np.concatenate([layout_of(references), *map(_marks, references)])


def like_references(sketch: Floats, query: Signature) -> Signature:
    """The query itself, unless it lies another way or has a mark that is not theirs."""
    return _without_taps(turned_to(sketch[:LAYOUT_SIZE], query), sketch[LAYOUT_SIZE:])


def alike(references: Sequence[Signature]) -> list[Signature]:
    """Each reference, like the others."""
    references = turned_alike(references)
    if len(references) <= LEAST_WITNESSES:
        return references
    marks = list(map(_marks, references))
    return [
        _without_taps(reference, np.concatenate(marks[:at] + marks[at + 1 :]))
        for at, reference in enumerate(references)
    ]


def _marks(signature: Signature) -> Floats:
    if isinstance(signature, PenSignature) and (path := Path(signature)).radius:
        return marks_of(path).ravel()
    return np.empty(0)


def _without_taps(signature: Signature, known: Floats) -> Signature:
    if not isinstance(signature, PenSignature):
        return signature
    path = Path(signature)
    strays = taps(path, known.reshape(-1, 3))
    return path.without(strays) if strays.any() else signature
