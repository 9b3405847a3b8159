"""Pictures, as the shared matching and training code sees them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.augment.distortion import distortion
from edge_agent.features.image import descriptors as described
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.outline import DIAGONAL

PREPROCESSING = 1
CHANNELS = described.CHANNELS
STRIDE = 1
GAP = 0
KIND_SHARES = {Kind.IMAGE: 1.0}


def features(signature: ImageSignature, kind: Kind) -> Floats:
    return described.features(signature.ink.outline)


def places(signature: ImageSignature, kind: Kind) -> Complexes:
    ink = signature.ink
    return described.point_places(ink.outline) * (math.hypot(ink.height, ink.width) / DIAGONAL)


def profile(features: Floats) -> Floats:
    return np.empty((0, 4), np.float32)


def differences(profile: Floats, features: Floats, partners: Ints) -> list[str]:
    return ["shape"]  # a picture holds nothing else


def imitation(signature: ImageSignature, rng: np.random.Generator) -> ImageSignature:
    from edge_agent.augment.duplicator import imitate

    return imitate(signature, rng)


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
    for signature in signatures:
        day = np.eye(2) if duplicate else distortion(rng, turn=0.04, stretch=0.04, slant=0.04)
        outline = (duplicate(signature) if duplicate else signature).ink.outline
        sequences.append(described.features(_transformed(outline, day @ writer)))
    return sequences


def _transformed(outline: Complexes, matrix: Floats) -> Complexes:
    across, down = matrix[0] + 1j * matrix[1]
    transformed: Complexes = outline.real * across + outline.imag * down
    return transformed
