"""Say what differs between two aligned pen signatures."""

import numpy as np

from edge_agent.arrays import Floats, Ints

# Nine in ten of SVC2004's later-day genuine signatures differ less from their nearest reference.
USUAL = {"shape": 0.42, "rhythm": 0.55, "pressure": 0.57, "duration": 0.15}

_X, _Y, _SPEED, _STRETCH, _TIMED, _PRESSED, _PRESSURE = 0, 1, 6, 11, 13, 15, 16


def profile(features: Floats, stride: int) -> Floats:
    """(steps, 4): x, y, speed and pressure, and below them a row with the log of the duration."""
    steps = features[[_X, _Y, _SPEED, _PRESSURE], stride // 2 :: stride].T
    duration = np.log(features.shape[1]) + features[_STRETCH, 0]
    return np.vstack([steps, [duration] * 4], dtype=np.float32)


def measure(reference: Floats, features: Floats, path: Ints, stride: int) -> dict[str, float]:
    """Only on channels that the comparison had."""
    query = profile(features, stride)
    x, y, speed, pressure = np.abs(reference[path[0]] - query[path[1]]).mean(axis=0).tolist()
    found = {"shape": x + y}
    if features[_TIMED, 0]:
        found |= {"rhythm": speed, "duration": abs(float(reference[-1, 0] - query[-1, 0]))}
    if features[_PRESSED, 0]:
        found["pressure"] = pressure
    return found


def differences(reference: Floats, features: Floats, path: Ints, stride: int) -> list[str]:
    """What is unusual, most unusual first. If nothing is, what comes nearest to it."""
    ratios = {n: v / USUAL[n] for n, v in measure(reference, features, path, stride).items()}
    order = sorted(ratios, key=ratios.__getitem__, reverse=True)
    return [name for name in order if ratios[name] > 1] or order[:1]
