"""Random linear changes of the page."""

import numpy as np

from edge_agent.arrays import Floats


def distortion(rng: np.random.Generator, turn: float, stretch: float, slant: float) -> Floats:
    """A 2 by 2 matrix. The arguments are standard deviations."""
    angle, aspect, shear = rng.normal(0, [turn, stretch, slant])
    cos, sin = np.cos(angle), np.sin(angle)
    matrix: Floats = np.array([[cos, -sin], [sin, cos]]) @ [[np.exp(aspect), shear], [0, 1]]
    return matrix
