"""How a synthetic writer's signatures differ from each other, and how forgers' differ from them.

Each parameter is a range, from which each writer or forger draws a value of their own.
A parameter at 0 draws no random numbers, so adding one leaves every seed's writers as they are.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.augment.augmenters import Ranges
from trainer.corpus.handwriting import Plan
from trainer.corpus.styles import in_some_hand, slow_wave

# The limits of a search, by the aspect of a signature that each parameter mostly changes.
VARIATION: dict[str, Ranges] = {
    "shape": {
        "spacing": (0, 0.12),
        "height": (0, 0.14),
        "size": (0, 0.16),
        "slant": (0, 0.08),
        "bends": (0, 0.35),
        "wobble": (0, 0.035),
        "slips": (0, 0.2),
        "day": (0.2, 1),
    },
    "timing": {
        "beats": (0, 0.14),
        "pace": (0, 0.12),
        "corners": (0, 0.2),
        "tempo": (0, 0.08),
        "haste": (0, 0.15),
    },
    "lifts": {"jumps": (0, 0.4), "joins": (0, 0.08), "lags": (0, 0.03), "pauses": (0, 0.3)},
    "pressure": {"forces": (0, 0.12), "grip": (0, 0.16), "quiver": (0, 0.1)},
}
FORGING: dict[str, Ranges] = {
    "shape": {"error": (0, 2.2), "curves": (0, 1), "tremor": (0, 0.012)},
    "timing": {
        "habits": (0, 1),
        "clumsiness": (0, 1),
        "slowness": (0.8, 2.2),
        "delay": (0.8, 1.4),
        "hesitation": (0, 2),
    },
    "lifts": {"landing": (0, 1), "breaks": (0, 0.25)},
    "pressure": {"touch": (0, 1)},
}


def flattened(aspects: dict[str, Ranges]) -> Ranges:
    return {name: limits for aspect in aspects.values() for name, limits in aspect.items()}


_OF_A_PERSON = flattened(VARIATION)
LIMITS = _OF_A_PERSON | flattened(FORGING)

_USUAL = dict.fromkeys(LIMITS, 0.0) | {
    "spacing": 0.05,
    "height": 0.07,
    "bends": 0.15,
    "beats": 0.07,
    "tempo": 0.04,
    "forces": 0.08,
    "day": 1,
    "error": 1.5,
    "delay": 1,
    "tremor": 0.012,
}
DEFAULTS: Ranges = {name: (value, value) for name, value in _USUAL.items()}
DEFAULTS |= {"clumsiness": (0.15, 1), "slowness": (1.2, 2.2)}

_SLIP = 3  # how many times as far an arc goes astray when the hand slips
_HABITS = {
    "habits": ("beats", "skews", "tremor"),
    "landing": ("lags", "cling"),
    "touch": ("forces", "accents", "ramps"),
}
"""For each parameter, the fields of a plan in which it gives the forger's own share."""

Person = Mapping[str, float]
"""One value from each range of `VARIATION`."""


def draw(limits: tuple[float, float], rng: np.random.Generator) -> float:
    return rng.uniform(*limits) if limits[0] < limits[1] else limits[0]


def person(ranges: Ranges, rng: np.random.Generator) -> Person:
    return {name: draw(ranges[name], rng) for name in _OF_A_PERSON}


def vary(plan: Plan, rng: np.random.Generator, amount: float, own: Person = _USUAL) -> Plan:
    """`amount` is 1 between two signatures of one sitting."""
    count = len(plan.beats)
    slips = np.where(rng.random(count) < own["slips"], _SLIP, 1) if own["slips"] else 1

    def noise(name: str) -> Floats:
        return rng.normal(0, own[name] * amount, count) if own[name] else np.zeros(count)

    def wave(name: str) -> Floats:
        return own[name] * amount * slow_wave(count, rng) if own[name] else np.zeros(count)

    turn = np.exp(1j * rng.normal(0, 0.025 * amount))
    chords = plan.chords
    moves = chords.real * np.expm1(wave("size")) + 1j * chords.imag * np.expm1(wave("size"))
    moves += plan.lifted * (noise("jumps") + 0.6j * noise("jumps"))
    if own["slant"]:
        moves += chords.imag * complex(*rng.normal(0, own["slant"] * amount, 2))
    targets = plan.targets + (moves + slips * noise("spacing")).cumsum()
    targets += 1j * slips * noise("height")
    bends = plan.bends + slips * noise("bends")
    beats = noise("beats") + wave("pace") + plan.lifted * noise("pauses")
    beats += rng.normal(0, own["tempo"] * amount)
    forces = noise("forces") + wave("grip")
    return replace(
        plan,
        targets=targets * turn,
        bends=bends,
        lifted=_rejoined(plan.lifted, own["joins"] * amount, rng),
        beats=plan.beats * np.exp(beats.clip(-1, 1)),
        forces=plan.forces * np.exp(forces),
        skews=plan.skews * np.exp(noise("corners").clip(-0.5, 0.5)),
        wobble=own["wobble"],
        quiver=own["quiver"],
        lags=plan.lags + noise("lags"),
    )


def on_some_day(plan: Plan, rng: np.random.Generator, own: Person) -> Plan:
    plan = vary(plan, rng, own["day"], own)
    return _slowed(plan, np.exp(rng.normal(0, own["haste"]))) if own["haste"] else plan


def imitate(plan: Plan, rng: np.random.Generator, ranges: Ranges) -> Plan:
    """A forger sees the shape, and writes it with habits of their own.

    The clumsier they are, the more they draw it instead: slowly, in no rhythm, and shakily.
    """
    count, clumsiness = len(plan.beats), draw(ranges["clumsiness"], rng)
    if any(shares := [draw(ranges[name], rng) for name in _HABITS]):
        own = in_some_hand((plan.targets, plan.bends, plan.lifted), rng)
        for fields, share in zip(_HABITS.values(), shares, strict=True):
            plan = _blend(plan, own, share, fields)
    if curves := draw(ranges["curves"], rng):
        plan = replace(plan, bends=plan.bends + curves * rng.normal(rng.normal(0, 0.3), 0.6, count))
    beats = plan.beats.mean() * draw(ranges["slowness"], rng) * np.exp(rng.normal(0, 0.35, count))
    error = draw(ranges["error"], rng) * (1 + clumsiness)
    seen = vary(plan, rng, error, person(ranges, rng))
    drawn = replace(
        plan,
        beats=beats,
        skews=rng.uniform(0.15, 0.3, count),
        forces=rng.uniform(0.5, 1, count),
        tremor=plan.tremor + draw(ranges["tremor"], rng),
    )
    plan = _blend(plan, drawn, clumsiness, ("beats", "skews", "forces", "tremor"))
    return replace(
        _slowed(plan, draw(ranges["delay"], rng)),
        targets=seen.targets,
        bends=seen.bends,
        lifted=_rejoined(seen.lifted, draw(ranges["breaks"], rng), rng),
        wobble=seen.wobble,
        quiver=seen.quiver,
        hesitation=draw(ranges["hesitation"], rng) * clumsiness**2,
    )


def _rejoined(lifted: Bools, chance: float, rng: np.random.Generator) -> Bools:
    """A lift is left out more often than one is added."""
    if not chance:
        return lifted
    changed = rng.random(len(lifted)) < chance * np.where(lifted, 1, 0.1)
    changed[[0, -1]] = False
    return lifted ^ changed


def _slowed(plan: Plan, factor: float) -> Plan:
    return replace(plan, beats=plan.beats * factor)


def _blend(plan: Plan, other: Plan, share: float, habits: tuple[str, ...]) -> Plan:
    """The first plan, with that share of the other's habits."""
    blended = {
        name: np.add(own := getattr(plan, name), share * np.subtract(getattr(other, name), own))
        for name in habits
    }
    return replace(plan, **blended)
