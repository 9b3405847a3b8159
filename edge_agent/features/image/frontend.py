"""Pictures, as the shared matching and training code sees them."""

import math

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.features.image import descriptors as described
from edge_agent.features.image.quality import line_quality
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.outline import DIAGONAL

PREPROCESSING = 2
EARLIER: dict[int, dict[str, object]] = {
    1: {"PREPROCESSING": 1, "CHANNELS": described.SHAPE_CHANNELS}
}
KINDS: tuple[Kind, ...] = (Kind.IMAGE,)
CHANNELS = described.CHANNELS
STRIDE = 1
GAP = 0


def features(signature: ImageSignature, kind: Kind) -> Floats:
    return described.features(signature.ink.outline, line_quality(signature.ink))


def places(signature: ImageSignature, kind: Kind) -> Complexes:
    ink = signature.ink
    return described.point_places(ink.outline) * (math.hypot(ink.height, ink.width) / DIAGONAL)


def profile(features: Floats) -> Floats:
    return np.empty((0, 4), np.float32)


def differences(profile: Floats, features: Floats, partners: Ints) -> list[str]:
    return ["shape"]  # a picture holds nothing else
