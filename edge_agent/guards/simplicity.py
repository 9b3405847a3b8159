"""Notice a signature that anyone could copy, such as a loop, a cross or a tick."""

from collections.abc import Sequence

import numpy as np

from edge_agent.features.pen.resampling import resample
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.signature import Signature

LEAST_INK = 13.0  # a circle has 9, a cross 10, and a usual signature over 20
WARNING = "the signature is too simple to protect anyone; ask for the full name"


def warnings_for(references: Sequence[Signature]) -> list[str]:
    return [WARNING] if np.median([_ink(s) for s in references]) < LEAST_INK else []


def _ink(signature: Signature) -> float:
    """The line's length, once the signature is stretched to a deviation of 1 along both axes."""
    if isinstance(signature, ImageSignature):
        places, spans = signature.ink.outline
    else:
        sampled = resample(signature, Kind.SHAPE)
        places, spans = sampled.position[1:], np.diff(sampled.position) * sampled.down[1:]
    spread = np.cov(places.real, places.imag, aweights=np.abs(spans))
    stretched = np.linalg.solve(np.linalg.cholesky(spread), [spans.real, spans.imag])
    return float(np.hypot(*stretched).sum())
