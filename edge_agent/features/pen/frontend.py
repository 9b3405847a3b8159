"""Pen captures, as the shared matching and training code sees them."""

from edge_agent.arrays import Complexes
from edge_agent.features.pen import differences as explaining
from edge_agent.features.pen import kinematics
from edge_agent.features.pen.resampling import OVERSAMPLING, resample
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature

PREPROCESSING = 2
EARLIER: dict[int, dict[str, object]] = {
    1: {"CHANNELS": 18, "KINDS": (Kind.SHAPE, Kind.TIME, Kind.PRESSURE)}
}
KINDS = Kind.PRESSURE.ladder
CHANNELS, STRIDE = kinematics.CHANNELS, kinematics.STRIDE
GAP = 2

features, profile, differences = kinematics.features, explaining.profile, explaining.differences


def places(signature: PenSignature, kind: Kind) -> Complexes:
    sampled, step = resample(signature, kind), STRIDE * OVERSAMPLING
    return sampled.centre + sampled.radius * sampled.position[step // 2 :: step]
