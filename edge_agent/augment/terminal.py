"""What a payment terminal records of a signature: pixels, taken on a clock, with no timestamps."""

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.signatures.pen import PenSignature

PIXELS = 400


def on_terminal(signature: PenSignature, pixels: float = PIXELS, least: float = 0) -> PenSignature:
    """`pixels` is across the signature. A point counts once the pen has gone `least` of them."""
    xy = signature.upright
    xy = np.round((xy - xy.min(axis=0)) * (pixels / np.ptp(xy, axis=0).max()))
    gone = np.append(0, np.hypot(*np.diff(xy, axis=0).T)).cumsum()
    kept = signature.starts | (np.diff(gone // least if least else gone, prepend=0) > 0)
    return PenSignature(xy[kept], signature.starts[kept], name=signature.name)


def sampled(signature: PenSignature, ticks: Floats) -> PenSignature:
    """Each stroke's first point, and one at each whole tick. `ticks` rises from point to point."""
    grid = np.arange(np.ceil(ticks[0]), ticks[-1])
    firsts = ticks[signature.starts]
    grid = np.union1d(grid[~signature.starts[ticks.searchsorted(grid)]], firsts)
    points = np.interp(grid, ticks, signature.upright.view(np.complex128)[:, 0])
    return PenSignature(points[:, None].view(float), np.isin(grid, firsts), name=signature.name)


def at_rate(signature: PenSignature, factor: float) -> PenSignature:
    """As from a pad with `factor` times the rate, or a hand that takes so many times as long."""
    return sampled(signature, factor * np.arange(len(signature.xy)))
