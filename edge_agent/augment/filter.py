"""The Gaussian filter in feature space (Maruyama et al., 2021)."""

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Ranges

ON_FEATURES = True
LIMITS: Ranges = {"sigma": (0.01, 1.0)}
DEFAULTS = LIMITS  # the paper has none

_REACH = 4


def duplicate(original: Floats, ranges: Ranges, rng: np.random.Generator) -> Floats:
    """Smooth a (1, features) embedding along the feature index."""
    kernel = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / rng.uniform(*ranges["sigma"])) ** 2)
    mirrored = np.concatenate(
        [original[0, _REACH - 1 :: -1], original[0], original[0, : -_REACH - 1 : -1]]
    )
    return np.convolve(mirrored, kernel / kernel.sum(), "valid").astype(np.float32)[None]
