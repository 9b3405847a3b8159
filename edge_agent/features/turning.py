"""Turn a signature that was saved sideways or upside down, so that it lies as its references do.

The turn is chosen from a coarse sketch of the ink, before any match: a forger gets one try.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_agent.arrays import Complexes, Floats
from edge_agent.signatures.image import ImageSignature, Ink
from edge_agent.signatures.signature import Signature

MARGIN = 0.1
"""How much more alike a turn must make two sketches, whose likeness is at most 1."""

_GRID = np.linspace(-1.6, 1.6, 6)[:, None]  # in deviations of the ink along each axis
_BLUR = 0.4
_HARMONICS = np.array([0, 1, 2, 4])[:, None, None]
"""Of the line's direction. A picture's outline runs both ways, so its first one cancels."""


def sketch_of(references: Sequence[Signature]) -> Floats:
    """What `turned_like` needs to know of references that lie alike."""
    return np.mean([_sketch(s) for s in references], axis=0).view(np.float64).ravel()


def turned_like(sketch: Floats, query: Signature) -> Signature:
    """The query itself, unless a turn makes it clearly more like the references' sketch."""
    target = np.asarray(sketch, np.float64).view(np.complex128)
    return turned(query, _best_turn(_turns(_sketch(query)), target))


def turned_alike(references: Sequence[Signature]) -> list[Signature]:
    """Each one lying as most of them do."""
    turns = [_turns(_sketch(reference)) for reference in references]
    ways = [[_best_turn(own, anchor[0]) for own in turns] for anchor in turns]
    return list(map(turned, references, min(ways, key=np.count_nonzero)))


def turned(signature: Signature, quarters: int) -> Signature:
    """Clockwise, as on a screen."""
    if not quarters % 4:
        return signature
    if isinstance(signature, ImageSignature):
        return replace(signature, picture=Ink.pack(np.rot90(signature.ink.pixels(), -quarters)))
    points = signature.upright.view(np.complex128) * 1j**quarters
    return replace(signature, xy=points.view(np.float64), y_up=False, aspect=1.0)


def _best_turn(turns: Complexes, target: Complexes) -> int:
    likeness = (turns @ target.conj()).real / np.linalg.norm(target)
    likeness[0] += MARGIN
    return int(likeness.argmax())


def _turns(sketch: Complexes) -> Complexes:
    """(4, size): the sketches that the signature would have after each quarter turn."""
    turns = [sketch]
    for _ in range(3):
        turns.append(turns[-1][:, ::-1].swapaxes(1, 2) * 1j**_HARMONICS)
    return np.reshape(turns, (4, -1))


def _sketch(signature: Signature) -> Complexes:
    """(harmonics, rows, columns), of length 1: how much line lies where, and which way it runs."""
    places, spans = _pieces(signature)
    lengths = np.abs(spans) + 1e-30
    share, heading = lengths / lengths.sum(), spans / lengths
    places = places - places @ share
    columns, rows = (
        np.exp(-0.5 * ((axis / np.sqrt(axis**2 @ share + 1e-30) - _GRID) / _BLUR) ** 2)
        for axis in (places.real, places.imag)
    )
    sketch: Complexes = (share * heading**_HARMONICS * rows) @ columns.T
    sketch[0] -= sketch[0].mean()
    return sketch / np.linalg.norm(sketch)


def _pieces(signature: Signature) -> Complexes:
    """(2, pieces) of line: where each lies, and its direction and length."""
    if isinstance(signature, ImageSignature):
        return signature.ink.outline.astype(np.complex128)
    points = signature.upright.view(np.complex128)[:, 0]
    spans = points[1:] - points[:-1]
    return np.array([points[1:] - spans / 2, spans * ~signature.starts[1:]])
