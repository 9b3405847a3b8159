"""Duplicates of pen signatures: smooth warps of space and time, slant, and pressure."""

from dataclasses import replace

import numpy as np

from edge_agent.augment.augmenters import Ranges
from edge_agent.augment.pen_changes import retimed, waves
from edge_agent.signatures.pen import PenSignature

ON_FEATURES = False
LIMITS: Ranges = {
    "space": (0.0, 0.2),
    "time": (0.0, 0.6),
    "slant": (0.0, 0.3),
    "pressure": (0.0, 1.0),
}
DEFAULTS: Ranges = {
    "space": (0.02, 0.06),
    "time": (0.1, 0.2),
    "slant": (0.0, 0.1),
    "pressure": (0.1, 0.3),
}


def duplicate(original: PenSignature, ranges: Ranges, rng: np.random.Generator) -> PenSignature:
    """`space` is in radii, `time` a log of pace, `slant` a shear, and `pressure` in deviations."""
    space, pace, slant, force = (rng.uniform(*ranges[name]) for name in LIMITS)
    wave = waves(len(original.xy), rng)
    xy = original.xy + space * np.sqrt(original.xy.var(axis=0).sum()) * wave[:, :2]
    xy[:, 0] += rng.choice([-slant, slant]) * xy[:, 1]
    time, pressure = original.time, original.pressure
    if time is not None:
        time = retimed(time, np.exp(pace * wave[:, 2]))
    if pressure is not None:
        pressure = pressure + force * pressure.std() * wave[:, 3]
    return replace(original, xy=xy, time=time, pressure=pressure)
