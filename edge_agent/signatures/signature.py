"""A signature of either modality."""

from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.pen import PenSignature

Signature = PenSignature | ImageSignature


def as_modality(signature: Signature, modality: Modality) -> Signature:
    """For training and tests: pen strokes can be drawn as ink, but not the reverse."""
    if signature.kind.modality is modality:
        return signature
    if isinstance(signature, ImageSignature):
        raise signature.refusal("a picture holds no pen strokes; it needs an image model")
    from edge_agent.signatures.render import render

    return render(signature)
