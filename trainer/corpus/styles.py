"""Invent a signature: its shape, and the habits of the hand that writes it."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats
from trainer.corpus.handwriting import Pad, Plan

Arcs = tuple[Complexes, Floats, Bools]
"""A `Plan`'s targets, bends and lifts. y grows downwards, and a small letter is 1 high."""


class Style(StrEnum):
    CURSIVE = "cursive"
    """The simplest, with one kind of hand."""
    NAME = "name"
    FLOURISH = "flourish"
    INITIALS = "initials"
    BLOCK = "block"
    FINGER = "finger"
    """One of the four above, on a touch screen."""
    MIXED = "mixed"
    """One of the five above."""


def invent(rng: np.random.Generator, style: Style = Style.CURSIVE) -> Plan:
    if style is Style.CURSIVE:
        targets, bends, lifted = _word(rng, count := int(rng.integers(16, 30)))
        beats = rng.uniform(0.085, 0.13) * np.exp(rng.normal(0, 0.25, count))
        skews, forces = rng.uniform(0.2, 0.32, count), rng.uniform(0.3, 1, count)
        return Plan(targets, bends, lifted, beats, skews, forces, *np.zeros((2, count)))
    if style is Style.MIXED:
        style = Style(rng.choice([*_PARTS, Style.FINGER]))
    if style is Style.FINGER:
        plan = invent(rng, Style(rng.choice([*_PARTS])))
        screen = Pad(1 / rng.choice([60, 60, 90, 120]), rng.uniform(25, 60), senses_pressure=False)
        return replace(plan, beats=1.25 * plan.beats, skews=1.1 * plan.skews, pad=screen)
    parts = [part(rng) for part in _PARTS[style](rng)]
    return in_some_hand(_side_by_side(parts, rng), rng)


def in_some_hand(arcs: Arcs, rng: np.random.Generator) -> Plan:
    """A new person's rhythm and pressure for a shape. Each follows the shape in part."""
    targets, bends, lifted = arcs
    count, chords = len(targets), np.diff(targets, prepend=0)
    lengths = (np.abs(chords) + 0.2) * (1 + bends**2 / 16)
    size, headings = np.log(lengths / np.median(lengths)), chords / (np.abs(chords) + 0.1)

    def leaning(scale: float, usual: complex = 0) -> Floats:
        """A hand is stronger or quicker in some directions."""
        along: Floats = (headings * np.conj(usual + complex(*rng.normal(0, scale, 2)))).real
        return along

    beats = rng.uniform(0.15, 0.45) * size + leaning(0.08) + rng.uniform(0.1, 0.6) * lifted
    beats += rng.normal(0, rng.uniform(0.08, 0.25), count)
    forces = leaning(0.08, 0.1j) + rng.normal(0, rng.uniform(0.04, 0.15), count)
    forces += rng.normal(0.2, 0.25) * np.linspace(-1, 0, count) + 0.12 * slow_wave(count, rng)
    return Plan(
        targets,
        bends,
        lifted,
        beats=rng.uniform(0.064, 0.12) * np.exp(beats),
        skews=rng.uniform(0.15, 0.26) * np.exp(rng.normal(0, 0.15, count)),
        forces=0.7 * np.exp(forces),
        lags=rng.normal(rng.normal(0, 0.012), 0.022, count),
        accents=rng.normal(rng.normal(0, 0.06), 0.1, count) + leaning(0.06),
        cling=rng.uniform(0, 0.9),
        ramps=(0.06 * np.exp(rng.normal(0, 0.6)), 0.02 * np.exp(rng.normal(0, 0.7))),
        tremor=0.004 * np.exp(rng.normal(0, 0.5)),
    )


def slow_wave(count: int, rng: np.random.Generator) -> Floats:
    """Noise of about unit variance, which changes over a few arcs."""
    return np.convolve(rng.normal(0, 1, count + 4), [0.23, 0.46, 0.69, 0.46, 0.23], "valid")


def _word(rng: np.random.Generator, count: int) -> Arcs:
    """Up and down strokes that drift to the right, with a capital after each lift."""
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
    return targets, rng.normal(rng.choice([-0.8, 0.8]), 1.2, count), lifted


def _short_word(rng: np.random.Generator) -> Arcs:
    return _word(rng, int(rng.integers(7, 20)))


def _letter(rng: np.random.Generator) -> Arcs:
    """A capital by itself: stems, bowls and bars."""
    count = int(rng.integers(3, 6))
    levels = np.resize([-2.4, 0.0], count) + rng.normal(0, 0.25, count)
    y = np.where(rng.random(count) < 0.3, -1.2, levels)
    x = np.linspace(0, 1.3, count) + rng.normal(0, 0.45, count)
    bends = rng.normal(0, np.where(rng.random(count) < 0.35, 2.2, 0.4))
    lifted = np.arange(count) == rng.integers(2, 8)
    lifted[-1] = False
    return x + 1j * y, bends, lifted


def _character(rng: np.random.Generator) -> Arcs:
    """Short strokes across, down and aslant in a square, as in Chinese or Korean."""
    count = int(rng.integers(3, 8))
    angles = np.radians(rng.choice([-8, -8, 90, 90, 130, 45], count) + rng.normal(0, 10, count))
    halves = np.exp(1j * angles) * rng.uniform(0.2, 1.2, count)
    centres = rng.uniform(0.3, 2.2, count) + 1j * np.sort(rng.uniform(-2.3, 0, count))
    targets = np.column_stack([centres - halves, centres + halves]).ravel()
    lifted = np.column_stack([rng.random(count) < rng.uniform(0.1, 1), np.zeros(count, bool)])
    return targets, rng.normal(0, 0.55, 2 * count), lifted.ravel()


def _loops(rng: np.random.Generator) -> Arcs:
    """Swings to and fro, which grow or shrink. They are loops if bent, and a scribble if not."""
    count = int(rng.integers(4, 13))
    first, last = rng.uniform(0.4, 2.2, 2)
    swings = np.geomspace(first, last, count) * np.exp(rng.normal(0, 0.3, count))
    angles = rng.normal(-0.9, 0.6) + 0.25 * slow_wave(count, rng) + np.pi * np.arange(count)
    targets = swings * np.exp(1j * angles) + rng.uniform(0, 0.45) * np.arange(count) - 1j
    return targets, rng.normal(rng.normal(0, 1.5), 0.7, count), np.zeros(count, bool)


def _sweep(rng: np.random.Generator) -> Arcs:
    """Long strokes back under or around what came before."""
    count = int(rng.integers(2, 5))
    x = np.resize([0.0, -1.0], count) * rng.uniform(2, 7) + rng.normal(0, 0.8, count)
    return x + 1j * rng.normal(-0.3, 1.1, count), rng.normal(0, 1, count), np.zeros(count, bool)


Part = Callable[[np.random.Generator], Arcs]


def _some(part: Part, least: int, most: int, rng: np.random.Generator) -> list[Part]:
    return [part] * int(rng.integers(least, most + 1))


_PARTS: dict[Style, Callable[[np.random.Generator], list[Part]]] = {
    Style.NAME: lambda rng: [
        *_some(_letter, 0, 2, rng),
        *_some(_short_word, 1, 2, rng),
        *_some(_sweep, 0, 1, rng),
    ],
    Style.FLOURISH: lambda rng: [
        *_some(_loops, 1, 2, rng),
        *_some(_short_word, 0, 1, rng),
        _sweep,
    ],
    Style.INITIALS: lambda rng: [*_some(_letter, 2, 5, rng), *_some(_sweep, 0, 1, rng)],
    Style.BLOCK: lambda rng: _some(_character, 2, 3, rng),
}


def _side_by_side(parts: list[Arcs], rng: np.random.Generator) -> Arcs:
    """A part's first arc only leads to its start, mostly through the air."""
    edge, placed = 0.0, []
    for targets, bends, lifted in parts:
        moved = targets * np.exp(rng.normal(0, 0.15)) + edge
        edge = moved.real.max() + rng.uniform(0, 1)
        placed.append((moved, bends, np.append(rng.random() < 0.75, lifted[1:])))
    targets, bends, lifted = (np.concatenate(column) for column in zip(*placed, strict=True))
    targets = (targets - rng.normal(0.1, 0.15) * targets.imag) * np.exp(
        1j * rng.normal(-0.08, 0.12)
    )
    flatter = 1 + np.abs(np.diff(targets)) / 10  # or a long arc would dwarf the rest
    return targets[1:] - targets[0], (bends[1:] / flatter).clip(-3.5, 3.5), lifted[1:]
