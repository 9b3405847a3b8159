"""The part of a capture that is the signature, if it holds enough to verify."""

from collections.abc import Sequence

from edge_agent.features.pen.noise import refuse_misread, refuse_noise, refuse_tied
from edge_agent.features.pen.path import path_of
from edge_agent.features.pen.resampling import MIN_POINTS, resample
from edge_agent.features.pen.second_finger import second_finger
from edge_agent.features.pen.taps import taps
from edge_agent.features.sketch import alike
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

ROUNDS = 5  # of taking out strays, since one can hide another


def usable(signature: Signature) -> Signature:
    """The part that is matched and stored. What cannot be verified is refused with its cause."""
    if isinstance(signature, ImageSignature):
        return signature.trimmed()
    if len(signature.xy) >= MIN_POINTS:
        refuse_misread(signature)
        signature = _without_strays(signature)
        refuse_noise(signature)
    resample(signature, signature.kind if signature.has_time else Kind.SHAPE)
    return signature


def usable_references(references: Sequence[Signature]) -> list[Signature]:
    """`usable` for one or more references of one modality, each also judged by the others."""
    return alike([usable(reference) for reference in references])


def _without_strays(signature: PenSignature) -> PenSignature:
    for _ in range(ROUNDS):
        path = path_of(signature)
        if not path.radius:
            return signature
        if (strays := second_finger(path)).any():
            refuse_tied(path)
        elif not (strays := taps(path)).any():
            return signature
        signature = path.without(strays)
    raise signature.refusal("no hand could have drawn this path: it is full of jumps and taps")
