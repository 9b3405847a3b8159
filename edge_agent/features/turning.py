"""Turn a signature that was saved sideways or upside down, so that it lies as its references do.

The turn is chosen from a coarse layout of the ink, before any match: a forger gets one try.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_agent.arrays import Complexes, Floats
from edge_agent.signatures.image import ImageSignature, Ink
from edge_agent.signatures.signature import Signature

MARGIN = 0.03
"""How much more alike a turn must make two layouts, whose likeness is at most 1."""
TALL = 1.5
"""Pen references this much taller than wide lie sideways, which lets more forgeries in."""

_GRID = np.linspace(-1.75, 1.75, 8)[:, None]  # in deviations of the ink along each axis
_BLUR = 0.3
_HARMONICS = np.array([0, 0, 1, 2, 4])[:, None, None]
"""Of the line's direction, for each plane of a layout. The first plane is the order of writing."""
LAYOUT_SIZE = 2 * len(_HARMONICS) * len(_GRID) ** 2

_CELLS = np.arange(LAYOUT_SIZE // 2).reshape(len(_HARMONICS), len(_GRID), len(_GRID))
_TURNED_CELLS = np.array([np.rot90(_CELLS, -way, (1, 2)).ravel() for way in range(4)])
_TURNED_PHASES = 1j ** np.outer(range(4), _HARMONICS.repeat(len(_GRID) ** 2))


def layout_of(references: Sequence[Signature]) -> Floats:
    """`LAYOUT_SIZE` numbers, for references that lie alike."""
    layout: Complexes = np.mean([_layout(reference) for reference in references], axis=0)
    return layout.view(np.float64).ravel()


def turned_to(layout: Floats, query: Signature) -> Signature:
    """The query itself, unless a turn makes it clearly more like the references' layout."""
    return turned(query, _best_turn(_turns(_layout(query)), layout.view(np.complex128)))


def turned_alike(references: Sequence[Signature]) -> list[Signature]:
    """Each one lying as most of them do."""
    turns = [_turns(_layout(reference)) for reference in references]
    ways = min(([_best_turn(own, one[0]) for own in turns] for one in turns), key=np.count_nonzero)
    # One reference alone can mislead, so each is judged again by all the others.
    lying = [own[way] for own, way in zip(turns, ways, strict=True)]
    if len(references) > 2:
        ways = [_best_turn(own, sum(lying) - it) for own, it in zip(turns, lying, strict=True)]
    references = list(map(turned, references, ways))
    quarters = _turn_to_level(references)
    return [turned(reference, quarters) for reference in references]


def turned(signature: Signature, quarters: int) -> Signature:
    """Clockwise, as on a screen."""
    if not quarters % 4:
        return signature
    if isinstance(signature, ImageSignature):
        return replace(signature, picture=Ink.pack(np.rot90(signature.ink.pixels(), -quarters)))
    points = signature.upright.view(np.complex128) * 1j**quarters
    return replace(signature, xy=points.view(np.float64), y_up=False, aspect=1.0)


def _turn_to_level(references: Sequence[Signature]) -> int:
    """What makes pen references that run up or down the pad run from left to right."""
    if isinstance(references[0], ImageSignature):
        return 0
    tall = downwards = 0
    for reference in references:
        places, spans, order = _pieces(reference)
        spread = np.cov([places.real, places.imag, order], aweights=np.abs(spans), ddof=0)
        tall += spread[1, 1] > TALL**2 * spread[0, 0]
        downwards += np.sign(spread[1, 2])
    return 0 if 2 * tall <= len(references) else 3 if downwards > 0 else 1


def _best_turn(turns: Complexes, target: Complexes) -> int:
    likeness = turns.dot(target.conj()).real
    likeness[0] += MARGIN * np.vdot(target, target).real ** 0.5
    return int(likeness.argmax())


def _turns(layout: Complexes) -> Complexes:
    """(4, size): the layouts that the signature would have after each quarter turn."""
    turns: Complexes = layout.take(_TURNED_CELLS) * _TURNED_PHASES
    return turns


def _layout(signature: Signature) -> Complexes:
    """(planes, rows, columns), of length 1: how much line lies where, and which way it runs."""
    places, spans, order = _pieces(signature)
    lengths = np.abs(spans) + 1e-30
    share, heading = lengths / lengths.sum(), spans / lengths
    places = places - places.dot(share)
    axes = np.array([places.real, places.imag])
    axes /= np.sqrt(np.square(axes).dot(share) + 1e-30)[:, None]
    columns, rows = np.exp(np.square(axes[:, None] - _GRID) * (-0.5 / _BLUR**2))
    axis = heading * heading  # the same both ways, as along the two edges of a picture's line
    planes = np.array([order, np.ones(len(order)), heading, axis, axis * axis]) * share
    layout: Complexes = (planes[:, None] * rows) @ columns.T
    layout[1] -= layout[1].sum() / layout[1].size
    return layout / (np.vdot(layout, layout).real ** 0.5 or 1)


def _pieces(signature: Signature) -> tuple[Complexes, Complexes, Floats]:
    """The line in pieces: where each lies, its direction and length, and how late it was drawn."""
    if isinstance(signature, ImageSignature):
        places, spans = signature.ink.outline.astype(np.complex128)
        return places, spans, np.zeros(len(places))
    points = signature.points
    spans = (points[1:] - points[:-1]) * ~signature.starts[1:]
    drawn = np.abs(spans).cumsum()
    return points[1:] - spans / 2, spans, drawn * (3 / (drawn[-1] or 1)) - 1.5
