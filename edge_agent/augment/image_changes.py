"""Random changes to pictures, for training."""

from collections.abc import Callable, Sequence

import numpy as np

from edge_agent.arrays import Complexes, Floats
from edge_agent.augment import duplicator
from edge_agent.augment.augmenters import Ranges
from edge_agent.augment.distortion import distortion
from edge_agent.features.image import descriptors
from edge_agent.features.image.quality import line_quality
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind

KIND_SHARES = {Kind.IMAGE: 1.0}
TWO_LEVEL_WRITERS, TWO_LEVEL_PICTURES = 0.12, 0.07
_CRUDE: Ranges = {"amplitude": (12.0, 25.0), "period": (1.0, 2.0), "phase": (0.0, 1.0)}


def imitation(signature: ImageSignature, rng: np.random.Generator) -> ImageSignature:
    """A stand-in for a forgery: a duplicate that strays further than a writer would."""
    return duplicator.duplicate(signature, _CRUDE, rng)


def episode_features(
    signatures: Sequence[ImageSignature],
    kind: Kind,
    rng: np.random.Generator,
    duplicate: Callable[[ImageSignature], ImageSignature] | None,
) -> list[Floats]:
    """One change makes a new writer of them all, and each gets a small one of its own."""
    mirror = np.diag(rng.choice([1.0, -1.0], 2, p=[0.7, 0.3]))
    writer = distortion(rng, turn=0.15, stretch=0.2, slant=0.25) @ mirror
    sequences = []
    for signature, gains in zip(signatures, quality_gains(len(signatures), rng), strict=True):
        day = np.eye(2) if duplicate else distortion(rng, turn=0.04, stretch=0.04, slant=0.04)
        ink = (duplicate(signature) if duplicate else signature).ink
        outline = _transformed(ink.outline, day @ writer)
        sequences.append(descriptors.features(outline, gains * line_quality(ink)))
    return sequences


def quality_gains(count: int, rng: np.random.Generator) -> Floats:
    """(count, 2, 1): another pen or scanner shows more of a line's width and darkness, or less."""
    gains = rng.uniform(0.7, 1.3, (count, 2, 1))
    gains[:, 1, 0] *= (rng.random(count) > TWO_LEVEL_PICTURES) & (rng.random() > TWO_LEVEL_WRITERS)
    return gains


def _transformed(outline: Complexes, matrix: Floats) -> Complexes:
    across, down = matrix[0] + 1j * matrix[1]
    transformed: Complexes = outline.real * across + outline.imag * down
    return transformed
