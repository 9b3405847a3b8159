"""Say what differs between two matched pen signatures."""

import math

import numpy as np

from edge_agent.arrays import Floats, Ints
from edge_agent.features.pen.kinematics import STRIDE

# Nine in ten of SVC2004's later-day genuine signatures differ less from their nearest reference.
USUAL = {"shape": 0.40, "rhythm": 0.55, "pressure": 0.53, "duration": 0.16}

_X, _Y, _SPEED, _STRETCH, _TIMED, _PRESSED, _PRESSURE = 0, 1, 6, 11, 13, 15, 16
_COMPARED = np.array([_X, _Y, _SPEED, _PRESSURE])


def profile(features: Floats) -> Floats:
    """(steps, 4): x, y, speed and pressure, and below them a row with the log of the duration."""
    steps = features[:, STRIDE // 2 :: STRIDE]
    rows = np.empty((steps.shape[1] + 1, 4), np.float32)
    rows[:-1] = steps.take(_COMPARED, axis=0).T
    rows[-1] = math.log(features.shape[1]) + features[_STRETCH, 0]
    return rows


def measure(reference: Floats, features: Floats, partners: Ints) -> dict[str, float]:
    """Only on channels that the comparison had."""
    query = profile(features)
    apart = np.abs(reference.take(partners, axis=0) - query[: len(partners)])
    x, y, speed, pressure = (apart.sum(axis=0) / len(apart)).tolist()
    found = {"shape": x + y}
    if features[_TIMED, 0]:
        found |= {"rhythm": speed, "duration": abs(float(reference[-1, 0] - query[-1, 0]))}
    if features[_PRESSED, 0]:
        found["pressure"] = pressure
    return found


def differences(reference: Floats, features: Floats, partners: Ints) -> list[str]:
    """What is unusual, most unusual first. If nothing is, what comes nearest to it."""
    ratios = {n: v / USUAL[n] for n, v in measure(reference, features, partners).items()}
    order = sorted(ratios, key=ratios.__getitem__, reverse=True)
    return [name for name in order if ratios[name] > 1] or order[:1]
