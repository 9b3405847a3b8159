"""Notice a signature that anyone could copy, such as a loop, a cross or a tick."""

from collections.abc import Sequence

import numpy as np

from edge_agent.image.signature import ImageSignature
from edge_agent.kinds import Kind
from edge_agent.pen.trace import resample
from edge_agent.signature import Signature

LEAST_INK = 7.0  # in radii: a circle has 6.3, and a usual signature over 10
WARNING = "the signature is too simple to protect anyone; ask for the full name"


def warnings_for(references: Sequence[Signature]) -> list[str]:
    return [WARNING] if np.median([_ink(s) for s in references]) < LEAST_INK else []


def _ink(signature: Signature) -> float:
    if isinstance(signature, ImageSignature):
        places, spans = signature.ink.outline
        lengths = np.abs(spans)
        offsets = places - np.average(places, weights=lengths)
        return float(lengths.sum() / np.average(np.abs(offsets) ** 2, weights=lengths) ** 0.5)
    trace = resample(signature, Kind.SHAPE)
    return float(np.abs(np.diff(trace.position)) @ trace.down[1:])
