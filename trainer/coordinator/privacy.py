"""What FedAvg's noise is worth as differential privacy for a whole till."""

import math
from collections.abc import Iterable
from typing import Any

DELTA = 1e-5
SENSITIVITY = 2.0
"""How far replacing one till's data can move the sum of the updates, in units of `max_norm`."""


def epsilon(noises: Iterable[float]) -> float:
    """At `DELTA`, for a till that took part in rounds with these noise multipliers."""
    import opendp.prelude as dp

    multipliers = list(noises)
    if not all(multipliers):
        return math.inf
    dp.enable_features("contrib")
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    # Gaussian mechanisms compose exactly into one, whose precision is the sum of theirs.
    scale = sum(noise**-2 for noise in multipliers) ** -0.5
    measurement: Any = dp.c.make_zCDP_to_approxDP(dp.m.make_gaussian(*space, scale))
    return float(measurement.map(SENSITIVITY).epsilon(DELTA))
