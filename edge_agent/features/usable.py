"""Whether a signature holds enough to verify."""

from edge_agent.features.pen.resampling import resample
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.signature import Signature


def usable(signature: Signature) -> Signature:
    """The part that is matched and stored. What cannot be verified is refused with its cause."""
    if isinstance(signature, ImageSignature):
        return signature.trimmed()
    resample(signature, signature.kind)
    return signature
