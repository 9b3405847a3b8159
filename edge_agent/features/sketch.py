"""Set a signature beside its references, before any match: turned like them, and without taps.

A sketch is what that takes of the references: which way they run, their layout, and their marks.
"""

from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.pen.path import path_of
from edge_agent.features.pen.taps import marks_of, taps
from edge_agent.features.turning import LAYOUT_SIZE, layout_of, turned_alike, turned_to
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

SAME_DRIFT = 0.15
"""Most writing plainly moves the same way as its references, which saves comparing layouts."""
LEAST_WITNESSES = 2
"""Other references that must lack a mark, before it is taken out of one."""


def sketch_of(references: Sequence[Signature]) -> Floats:
    drift = np.mean([_drift(reference) for reference in references])
    return np.concatenate(
        [[drift.real, drift.imag], layout_of(references), *map(_marks, references)]
    )


def like_references(sketch: Floats, query: Signature) -> Signature:
    """The query itself, unless it lies another way or has a mark that is not theirs."""
    drift, layout, marks = (
        complex(*sketch[:2]),
        sketch[2 : 2 + LAYOUT_SIZE],
        sketch[2 + LAYOUT_SIZE :],
    )
    agreement = _drift(query) * drift.conjugate()
    if agreement.real < SAME_DRIFT + abs(agreement.imag):
        query = turned_to(layout, query)
    return _without_taps(query, marks)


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


def _drift(signature: Signature) -> complex:
    return path_of(signature).drift() if isinstance(signature, PenSignature) else 0j


def _marks(signature: Signature) -> Floats:
    if isinstance(signature, PenSignature) and (path := path_of(signature)).radius:
        return marks_of(path)
    return np.empty(0)


def _without_taps(signature: Signature, known: Floats) -> Signature:
    if not isinstance(signature, PenSignature):
        return signature
    path = path_of(signature)
    strays = taps(path, known)
    return path.without(strays) if strays.any() else signature
