"""The kinematic channels that the encoder reads."""

import math

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.pen.resampling import OVERSAMPLING, resample
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature

CHANNELS = 25
STRIDE = 3
SMOOTHING = 1.2  # frames: takes out what a 60 Hz pad cannot record, so that all pads agree

_REACH = int(np.ceil(3 * SMOOTHING * OVERSAMPLING))
_KERNEL = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / (SMOOTHING * OVERSAMPLING)) ** 2)
_KERNEL /= _KERNEL.sum()
_BROAD = np.exp(-0.5 * (np.arange(-30, 31) / 12) ** 2)
_BROAD /= _BROAD.sum()
_TINY = 1e-9


def features(signature: PenSignature, kind: Kind) -> Floats:
    """(CHANNELS, frames) float32. Channels that `kind` lacks are zero, never estimated."""
    sampled = resample(signature, kind)
    path = _smooth(sampled.position, margin=2)
    velocity = path[2:] - path[:-2]
    pace = _rms(velocity)
    velocity /= pace
    acceleration = velocity[2:] - velocity[:-2]
    velocity, path = velocity[1:-1], path[2:-2]
    speed = np.abs(velocity)
    # The floor keeps a resting pen's jitter from looking like a change of direction.
    heading = velocity / (speed + 0.05)
    along_and_across = acceleration * heading.conj()
    vigour = _rms(acceleration)

    out = np.zeros((CHANNELS, len(path)), np.float32)
    out[0], out[1] = path.real, path.imag / (_rms(path.imag) + 0.05)
    out[2], out[3] = velocity.real * 1.5, velocity.imag * 1.5
    out[4], out[5] = heading.real * 1.5, heading.imag * 1.5
    out[6] = 2 * (speed - 0.85)
    out[7], out[8] = along_and_across.real * (1.5 / vigour), along_and_across.imag * (1.5 / vigour)
    out[9] = 2 * np.tanh(along_and_across.imag / (speed + 0.1))
    down = _smooth(sampled.down)
    out[10] = 2 * (1 - down)
    out[11] = math.log(sampled.stretch)
    out[12] = math.log(vigour / 0.6)
    if kind is not Kind.SHAPE:
        out[13] = 1
        out[14] = np.log((speed + 0.05) * (pace / sampled.stretch / 0.15))
        _add_fluency(out[19:], speed, down, out[8])
    if sampled.pressure is not None:
        centred = sampled.pressure - sampled.pressure @ sampled.down / (sampled.down.sum() + _TINY)
        centred *= sampled.down
        pressure = _smooth(centred / _rms(centred), margin=1)
        out[15] = 1
        out[16] = pressure[1:-1]
        out[17] = 2 * (pressure[2:] - pressure[:-2])
    out[18] = kind is Kind.RHYTHM
    return out


def _add_fluency(out: Floats, speed: Floats, down: Floats, across: Floats) -> None:
    """What a copy lacks however it is hurried: one speed peak for each move, and no hesitation."""
    level = np.log(speed + 0.05)
    rise = out[0]
    rise[1:] = 4 * (level[1:] - level[:-1])
    jolts = rise[1:] - rise[:-1]
    out[1, :-1] = np.minimum(np.maximum(jolts, -3), 3)
    out[2, 1:] = np.log(_broadly(np.abs(jolts) * down[1:]) + 0.02) + 0.5  # restlessness
    out[3] = 2 * (_broadly(level) + 0.4)  # low where the pen hesitates
    ink = (speed * down).cumsum()
    out[4] = 10 * (np.arange(0.5, len(ink)) / len(ink) - ink / (ink[-1] + _TINY))  # lag of the ink
    out[5] = np.log(np.abs(across) * speed + 0.02) / 2 + 0.7  # steady while a hand follows a bend


def _broadly(values: Floats) -> Floats:
    """Smoothed over a few strokes of the pen."""
    mean, reach = values.sum() / len(values), len(_BROAD) // 2
    smoothed: Floats = np.correlate(values - mean, _BROAD, "full")[reach:-reach] + mean
    return smoothed


def pen_down_speeds(signature: PenSignature) -> Floats:
    """For the frames that lie well inside a stroke, of a capture that has time or rhythm."""
    sampled = resample(signature, signature.kind)
    path = _smooth(sampled.position, margin=1)
    speeds: Floats = np.abs(path[2:] - path[:-2])[_smooth(sampled.down) > 0.975]
    return speeds


def _smooth(samples: np.ndarray, margin: int = 0) -> np.ndarray:
    """One value for each frame, and for `margin` more frames at each end."""
    pad = _REACH + margin * OVERSAMPLING
    padded = np.empty(len(samples) + 2 * pad, samples.dtype)  # np.pad takes ten times as long
    padded[:pad], padded[pad:-pad], padded[-pad:] = samples[0], samples, samples[-1]
    return np.correlate(padded, _KERNEL)[::OVERSAMPLING]


def _rms(values: np.ndarray) -> float:
    return math.sqrt(np.vdot(values, values).real / len(values)) + _TINY
