"""Notice ink that was traced at an even pace, as by a plotter. A hand slows in every bend."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from edge_agent.features.pen.kinematics import pen_down_speeds
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

EVEN = 0.45
"""Above this unevenness, the references need not be read."""
SHARE = 0.65
"""Of the references' unevenness. Some hands are smooth, and so are some pads."""


def too_even(query: Signature, references: Callable[[], Sequence[Signature]]) -> bool:
    own = _unevenness(query)
    if own is None or own >= EVEN:
        return False
    usual = [value for value in map(_unevenness, references()) if value is not None]
    return bool(usual) and own < SHARE * float(np.mean(usual))


def _unevenness(signature: Signature) -> float | None:
    """The speed's deviation over its mean."""
    if not isinstance(signature, PenSignature) or signature.kind is Kind.SHAPE:
        return None
    speeds = pen_down_speeds(signature)
    if not (total := float(speeds.sum())):
        return None
    return math.sqrt(max(speeds.dot(speeds) * len(speeds) / total**2 - 1, 0))
