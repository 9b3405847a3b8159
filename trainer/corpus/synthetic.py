"""Synthetic writers, from the sigma-lognormal model of handwriting.

A signature is a plan of arcs between targets. The hand runs along each arc with a lognormal
speed profile, and the arcs overlap in time, which rounds the corners as real writing does.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats
from edge_agent.capture import picture, plain_csv
from edge_agent.signatures.pen import PenSignature
from trainer.corpus.writers import SYNTHETIC_PREFIX, CorpusError, Split, Writer

INTERVAL = 0.01  # seconds

_Z = np.linspace(-6, 6, 1201)
_NORMAL_CDF = np.array([0.5 * math.erfc(-z / math.sqrt(2)) for z in _Z])


@dataclass(frozen=True)
class Plan:
    """A signature as the hand knows it. Each array has one value for each arc."""

    targets: Complexes
    """Where each arc ends. The first starts at 0."""
    bends: Floats
    beats: Floats
    """Seconds until the next arc starts."""
    skews: Floats
    """The lognormal's sigma."""
    forces: Floats
    lifted: Bools
    tremor: float = 0.002


def invent(rng: np.random.Generator) -> Plan:
    """Up and down strokes that drift to the right, in words that start with a capital."""
    count = int(rng.integers(16, 30))
    lifted = rng.random(count) < rng.uniform(0.03, 0.15)
    lifted[:3] = lifted[-3:] = False
    lifted[1:] &= ~lifted[:-1]
    rising = (np.arange(count) + rng.integers(2)) % 2 == 0
    tall = (rng.random(count) < 0.2) | np.roll(lifted, 1) | (np.arange(count) < 3)
    y = np.where(rising, -1.0, 0.25) * np.where(tall, 2.3, 1) * rng.uniform(0.5, 1.3, count)
    x = np.cumsum(rng.normal(np.where(rising, 0.55, 0.05), 0.4) + 0.6 * lifted)
    targets = x - rng.normal(0.25, 0.2) * y + 1j * y
    if rng.random() < 0.4:  # a closing flourish
        targets[-1] = targets[-2].real * rng.uniform(0, 0.6) + 1j * rng.uniform(0.5, 1.2)
    return Plan(
        targets,
        bends=rng.normal(rng.choice([-0.8, 0.8]), 1.2, count),
        beats=rng.uniform(0.085, 0.13) * np.exp(rng.normal(0, 0.25, count)),
        skews=rng.uniform(0.2, 0.32, count),
        forces=rng.uniform(0.3, 1, count),
        lifted=lifted,
    )


def vary(plan: Plan, rng: np.random.Generator, amount: float) -> Plan:
    """One writer's variation: about 1 between two signatures, or between two days."""

    def noise(scale: float) -> Floats:
        return rng.normal(0, scale * amount, len(plan.beats))

    turn = np.exp(1j * rng.normal(0, 0.025 * amount))
    return replace(
        plan,
        targets=(plan.targets + noise(0.05).cumsum() + 1j * noise(0.07)) * turn,
        bends=plan.bends + noise(0.15),
        beats=plan.beats * np.exp(noise(0.07) + rng.normal(0, 0.04 * amount)),
        forces=plan.forces * np.exp(noise(0.08)),
    )


def imitate(plan: Plan, rng: np.random.Generator) -> Plan:
    """A forger sees the shape. The less practised, the more they bring their own slow rhythm."""
    count, clumsiness = len(plan.beats), rng.uniform(0.15, 1)
    beats = plan.beats.mean() * rng.uniform(1.2, 2.2) * np.exp(rng.normal(0, 0.35, count))

    def blend(true: Floats, own: Floats) -> Floats:
        return true + clumsiness * (own - true)

    return replace(
        vary(plan, rng, 1.5 + 1.5 * clumsiness),
        beats=blend(plan.beats, beats),
        skews=blend(plan.skews, rng.uniform(0.15, 0.3, count)),
        forces=blend(plan.forces, rng.uniform(0.5, 1, count)),
        tremor=plan.tremor + 0.012 * clumsiness,
    )


def write(plan: Plan, rng: np.random.Generator) -> PenSignature:
    """Carry out a plan on a 100 Hz tablet."""
    onsets = plan.beats.cumsum() - plan.beats
    delays = 1.9 * plan.beats.mean() ** 0.5 * plan.beats**0.5  # the lognormal's median
    middles = onsets + delays
    time = np.arange(0.6 * middles[0], middles[-1] + 0.5 * delays[-1], INTERVAL)
    elapsed = np.maximum(time[:, None] - onsets, 1e-9)
    done = np.interp(np.log(elapsed / delays) / plan.skews, _Z, _NORMAL_CDF)
    chords, bends = np.diff(plan.targets, prepend=0), plan.bends + 1e-6
    path = (chords * np.expm1(1j * bends * done) / np.expm1(1j * bends)).sum(axis=1)
    shake = rng.normal(0, plan.tremor, (len(time), 2))

    down = ~plan.lifted[np.abs(time[:, None] - middles).argmin(axis=1)]
    contact = np.convolve(down, np.ones(7) / 7, "same")
    pressure = np.interp(time, middles, plan.forces) * contact
    return PenSignature(
        np.round((np.column_stack([path.real, path.imag]) + shake) * 400)[down],
        (down & ~np.append(False, down[:-1]))[down],
        np.round(time * 1000)[down],
        np.ceil(pressure * 800)[down],
    )


def synthetic_writer(number: int, seed: int = 0, genuine: int = 20, forged: int = 20) -> Writer:
    """Half of the genuine signatures are from a first day, and the rest from a later one."""
    rng = np.random.default_rng([seed, number])
    plan, pool = invent(rng), genuine // 2
    days = [vary(plan, rng, 1), vary(plan, rng, 1)]
    population = f"{SYNTHETIC_PREFIX}{seed}"
    return Writer(
        genuine=[write(vary(days[i >= pool], rng, 1), rng) for i in range(genuine)],
        forged=[write(imitate(plan, rng), rng) for _ in range(forged)],
        corpus="synthetic",
        name=f"{population}-{number:03}",
        number=number,
        population=population,
        split=Split.FIRST_HALF,
        pool=pool,
    )


def synthetic_writers(
    count: int, seed: int = 0, genuine: int = 20, forged: int = 20
) -> list[Writer]:
    return [synthetic_writer(n, seed, genuine, forged) for n in range(1, count + 1)]


def save_corpus(writers: list[Writer], out: Path) -> None:
    """Write the plain layout, into a folder that is new or empty."""
    if out.exists() and any(out.iterdir()):
        raise CorpusError(f"{out} is not empty; choose a new folder")
    for writer in writers:
        for role, signatures in (("genuine", writer.genuine), ("forged", writer.forged)):
            for index, signature in enumerate(signatures, 1):
                path = out / writer.name / role / f"{index:02}"
                path.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(signature, PenSignature):
                    path.with_suffix(".csv").write_bytes(plain_csv.encode(signature))
                else:
                    path.with_suffix(".png").write_bytes(picture.encode(signature))
