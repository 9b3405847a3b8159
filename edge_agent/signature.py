"""A signature of either modality."""

from edge_agent.image.signature import ImageSignature
from edge_agent.kinds import Modality
from edge_agent.pen.signature import PenSignature
from edge_agent.pen.trace import resample

Signature = PenSignature | ImageSignature


def usable(signature: Signature) -> Signature:
    """The part that is matched and stored. What cannot be verified is refused with its cause."""
    if isinstance(signature, ImageSignature):
        return signature.trimmed()
    resample(signature, signature.kind)
    return signature


def as_modality(signature: Signature, modality: Modality) -> Signature:
    """For training and tests: pen strokes can be drawn as ink, but not the reverse."""
    if signature.kind.modality is modality:
        return signature
    if isinstance(signature, ImageSignature):
        raise signature.refusal("a picture holds no pen strokes; it needs an image model")
    from edge_agent.image.render import render

    return render(signature)
