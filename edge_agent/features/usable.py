"""Whether a signature holds enough to verify."""

from collections.abc import Sequence

from edge_agent.features.pen.resampling import resample
from edge_agent.features.turning import turned_alike
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.signature import Signature


def usable(signature: Signature) -> Signature:
    """The part that is matched and stored. What cannot be verified is refused with its cause."""
    if isinstance(signature, ImageSignature):
        return signature.trimmed()
    resample(signature, signature.kind)
    return signature


def usable_references(references: Sequence[Signature]) -> list[Signature]:
    """`usable` for one or more references of one modality, which are also turned to lie alike."""
    return turned_alike([usable(reference) for reference in references])
