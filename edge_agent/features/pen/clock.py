"""Put captures that are compared on rhythm on one clock: their references'.

A pad's rate can be inferred only roughly, but it is the same for a customer's references and
their query. So the query keeps its length relative to them, and a slow forger stays slow.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_agent.features.pen.rate import inferred_rate
from edge_agent.features.pen.resampling import writing_ms
from edge_agent.signatures.pen import RATES, PenSignature

OTHER_PAD = 1.5
"""With this many times fewer points than the references, a capture is from a slower pad. With more,
it is from a faster pad or a forger, and counts as no slower than this.
"""


class Clock(NamedTuple):
    rate: float
    """Inferred for the references' pad, or 0 if they know their own time."""
    writing_ms: float
    """How long their pen moves on the pad."""

    def set(self, signature: PenSignature) -> PenSignature:
        """Where nothing relates its time to the references', it is taken to last as they do."""
        if not self.rate and _knows_time(signature):
            return signature
        if signature.time is not None and signature.has_time:
            slowing = self.writing_ms / writing_ms(signature)
            return replace(signature, time=signature.time * slowing, tick=1.0)
        rate = 1000 * _moves(signature) / self.writing_ms
        if self.rate and rate > self.rate / OTHER_PAD:
            rate = max(self.rate, rate / OTHER_PAD)
        return replace(signature, rate=min(max(rate, RATES[0]), RATES[1]))


def clock_of(references: Sequence[PenSignature]) -> Clock:
    """The first reference says which pad is the customer's own. Later ones may be from others."""
    known = _knows_time(references[0])
    own = [reference for reference in references if _knows_time(reference) == known]
    if known:
        return Clock(0.0, float(np.median([writing_ms(reference) for reference in own])))
    rate = inferred_rate(own)
    return Clock(rate, 1000 * float(np.median([_moves(reference) for reference in own])) / rate)


def _knows_time(signature: PenSignature) -> bool:
    return signature.has_time or signature.rate is not None


def _moves(signature: PenSignature) -> int:
    moved = (signature.xy[1:] != signature.xy[:-1]).any(axis=1)
    return int(np.count_nonzero(moved & ~signature.starts[1:])) or 1
