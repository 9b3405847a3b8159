"""Pen captures, as the shared matching and training code sees them."""

from collections.abc import Callable, Sequence

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.augment import pen_changes as augment
from edge_agent.errors import CaptureError
from edge_agent.features.pen import differences as explaining
from edge_agent.features.pen import kinematics
from edge_agent.features.pen.resampling import OVERSAMPLING, resample
from edge_agent.signatures.kinds import Kind, shared_kind
from edge_agent.signatures.pen import PenSignature

PREPROCESSING = 1
CHANNELS = kinematics.CHANNELS
STRIDE = 3
GAP = 2
KIND_SHARES = {Kind.SHAPE: 0.2, Kind.TIME: 0.2, Kind.PRESSURE: 0.6}
OTHER_PAD_SHARE = 0.2

features = kinematics.features


def places(signature: PenSignature, kind: Kind) -> Complexes:
    trace, step = resample(signature, kind), STRIDE * OVERSAMPLING
    return trace.centre + trace.radius * trace.position[step // 2 :: step]


def profile(features: Floats) -> Floats:
    return explaining.profile(features, STRIDE)


def differences(profile: Floats, features: Floats, partners: Ints) -> list[str]:
    return explaining.differences(profile, features, partners, STRIDE)


def imitation(signature: PenSignature, rng: np.random.Generator) -> PenSignature:
    return augment.evenly_paced(augment.imitation(signature, rng), rng)


def episode_features(
    signatures: Sequence[PenSignature],
    kind: Kind,
    rng: np.random.Generator,
    duplicate: Callable[[PenSignature], PenSignature] | None,
) -> list[Floats]:
    """One change makes a new writer of them all, and each gets a small one of its own."""
    change = augment.another_writer(rng)
    sequences = []
    for signature in signatures:
        changed = change(signature)
        changed = duplicate(changed) if duplicate else augment.another_day(changed, rng)
        if rng.random() < OTHER_PAD_SHARE:
            changed = augment.another_pad(changed, rng)
        try:
            sequences.append(features(changed, kind))
        except CaptureError:  # a barely usable signature, which the changes tipped over
            sequences.append(features(signature, shared_kind([kind, signature.kind])))
    return sequences
