"""The sigma-lognormal model of handwriting.

A signature is a plan of arcs between targets. The hand runs along each arc with a lognormal
speed profile, and the arcs overlap in time, which rounds the corners as real writing does.
"""

import math
from dataclasses import dataclass

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats
from edge_agent.signatures.pen import PenSignature

_Z = np.linspace(-6, 6, 1201)
_NORMAL_CDF = np.array([0.5 * math.erfc(-z / math.sqrt(2)) for z in _Z])
_MOST_BEND = 5.5  # radians: a full turn between two targets would have no end of size
_WAVER = 0.06  # seconds between the random turns of a wavering hand


@dataclass(frozen=True)
class Pad:
    interval: float = 0.01
    """In seconds."""
    pixels: float = 400
    """For a small letter's height."""
    senses_pressure: bool = True


@dataclass(frozen=True)
class Plan:
    """A signature as the hand knows it. Each array has one value for each arc."""

    targets: Complexes
    """Where each arc ends. The first starts at 0."""
    bends: Floats
    lifted: Bools
    beats: Floats
    """Seconds until the next arc starts."""
    skews: Floats
    """The lognormal's sigma. More gives rounder corners."""
    forces: Floats
    lags: Floats
    """Seconds by which the pen is late to land or lift. That leaves hooks on a stroke's ends."""
    accents: Floats
    """The logarithm of a change of force, at the turn after the arc."""
    cling: float = 0.0
    """How much of a move through the air is left on the pad instead."""
    ramps: tuple[float, float] = 1e-9, 1e-9
    """Seconds that the pressure takes to rise after landing, and to fall before lifting."""
    tremor: float = 0.002
    wobble: float = 0.0
    """Slower than the tremor, and across the page."""
    quiver: float = 0.0
    """The same in pressure."""
    hesitation: float = 0.0
    """How much the hand slows and falters, in the logarithm of its speed. The ink is the same."""
    pad: Pad = Pad()

    @property
    def chords(self) -> Complexes:
        chords = self.targets.copy()
        chords[1:] -= self.targets[:-1]
        return chords


def write(plan: Plan, rng: np.random.Generator) -> PenSignature:
    """Carry out a plan."""
    onsets = plan.beats.cumsum() - plan.beats
    delays = 1.9 * plan.beats.mean() ** 0.5 * plan.beats**0.5  # the lognormal's median
    middles = onsets + delays
    start, end = 0.6 * middles[0], middles[-1] + 0.5 * delays[-1]
    time = np.arange(start, end + (end - start) * math.expm1(plan.hesitation), plan.pad.interval)
    planned, wobble, quiver = _wavering(plan, time, rng)
    path = _path(plan, np.log(np.maximum(planned[:, None] - onsets, 1e-9) / delays) / plan.skews)
    path += wobble
    xy = np.column_stack([path.real, path.imag]) + rng.normal(0, plan.tremor, (len(time), 2))

    away = np.abs(planned[:, None] - (middles + plan.lags)) * (1 + plan.cling * plan.lifted)
    down = ~plan.lifted[away.argmin(axis=1)]
    moments = np.column_stack([middles, middles + plan.beats / 2]).ravel()
    accents = np.interp(planned, moments, np.outer(plan.accents, [0, 1]).ravel())
    force = np.interp(planned, middles, plan.forces)
    pressure = force * _contact(plan, down) * np.exp(accents + quiver)
    return PenSignature(
        np.round(xy * plan.pad.pixels)[down],
        (down & ~np.append(False, down[:-1]))[down],
        np.round(time * 1000)[down],
        np.ceil(pressure * 800)[down] if plan.pad.senses_pressure else None,
    )


def _wavering(
    plan: Plan, time: Floats, rng: np.random.Generator
) -> tuple[Floats, Complexes | float, Floats | float]:
    """At each moment: the plan's own clock, and the errors of place and of pressure."""
    if not (plan.hesitation or plan.wobble or plan.quiver):
        return time, 0, 0
    turns, parts = np.divmod((time - time[0]) / _WAVER, 1)
    noise, at = rng.normal(0, 1, (int(turns[-1]) + 2, 4)), turns.astype(int)
    eased = (parts * parts * (3 - 2 * parts))[:, None]
    pace, x, y, force = (noise[at] + eased * (noise[at + 1] - noise[at])).T
    covered = np.exp(0.5 * plan.hesitation * pace).cumsum()
    span = (time[-1] - time[0]) * math.exp(-plan.hesitation)
    return time[0] + covered * (span / covered[-1]), plan.wobble * (x + 1j * y), plan.quiver * force


def _path(plan: Plan, z: Floats) -> Complexes:
    """From (samples, arcs) deviates. Few arcs are under way at once, and only those cost time."""
    chords, bends = plan.chords, plan.bends.clip(-_MOST_BEND, _MOST_BEND) + 1e-6
    samples, arcs = np.nonzero(np.abs(z) < _Z[-1])
    done = np.interp(z[samples, arcs], _Z, _NORMAL_CDF)
    parts = (chords / np.expm1(1j * bends))[arcs] * (np.exp(1j * bends[arcs] * done) - 1)
    x, y = (np.bincount(samples, part, len(z)) for part in (parts.real, parts.imag))
    path: Complexes = x + 1j * y + np.where(z >= _Z[-1], chords, 0).sum(axis=1)
    return path


def _contact(plan: Plan, down: Bools) -> Floats:
    """The share of the hand's force that has reached the pad."""
    contact: Floats = np.convolve(down, np.ones(7) / 7, "same")
    count = np.arange(1, len(down) + 1)
    for ramp, way in zip(plan.ramps, (1, -1), strict=True):
        on_pad = count - np.maximum.accumulate(np.where(down[::way], 0, count))
        contact *= -np.expm1(-on_pad[::way] * (plan.pad.interval / ramp))
    return contact
