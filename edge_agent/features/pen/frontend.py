"""Pen captures, as the shared matching and training code sees them."""

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.features.pen import differences as explaining
from edge_agent.features.pen import kinematics
from edge_agent.features.pen.resampling import OVERSAMPLING, resample
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature

PREPROCESSING = 1
CHANNELS = kinematics.CHANNELS
STRIDE = 3
GAP = 2

features = kinematics.features


def places(signature: PenSignature, kind: Kind) -> Complexes:
    trace, step = resample(signature, kind), STRIDE * OVERSAMPLING
    return trace.centre + trace.radius * trace.position[step // 2 :: step]


def profile(features: Floats) -> Floats:
    return explaining.profile(features, STRIDE)


def differences(profile: Floats, features: Floats, partners: Ints) -> list[str]:
    return explaining.differences(profile, features, partners, STRIDE)
