"""Infer a pad's rate from the handwriting: hands take about the same time over a bend."""

from collections.abc import Sequence

import numpy as np

from edge_agent.signatures.pen import RATES, PenSignature

BEND = 1.1
"""The pen's move over a span of points differs from the next span's by this much of its length."""
BEND_MS = 40.0
"""How long that span lasts. Writers differ from it by about a fifth."""

_SPANS = np.array([1, 2, 3, 4, 6, 8, 11, 16, 23, 32])


def inferred_rate(signatures: Sequence[PenSignature]) -> float:
    """In points a second, for captures from one pad."""
    span = np.median([_bend_span(signature) for signature in signatures])
    return float(np.clip(span * 1000 / BEND_MS, *RATES))


def _bend_span(signature: PenSignature) -> float:
    steps = np.diff(signature.upright.view(np.complex128)[:, 0])
    ink = steps[~signature.starts[1:] & (steps != 0)].cumsum()
    if not len(ink):
        return 1.0
    places = np.arange(-_SPANS[-1], len(ink) + _SPANS[-1])
    reach = np.multiply.outer([-1, 0, 1], _SPANS)[..., None]
    before, here, after = np.append(0, ink).take(places + reach, mode="clip")
    bends = np.abs(after - 2 * here + before).sum(axis=1) / np.abs(here - before).sum(axis=1)
    # Over the shortest spans, a fast pad's pixels look like bends.
    first = int(bends[:4].argmin())
    rising = np.maximum.accumulate(bends[first:])
    return float(np.interp(BEND, [0, *rising], [0, *_SPANS[first:]]))
