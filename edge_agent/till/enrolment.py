"""The checks that references pass before they are stored."""

from collections.abc import Sequence

from edge_agent.errors import EnrolmentError
from edge_agent.guards.references import check_count
from edge_agent.signatures.signature import Signature

ATTESTED = "attested by the operator"
MAX_CONSENT = 200


def check_request(references: Sequence[Signature], consent: str) -> None:
    check_count(len(references))
    if len({reference.kind.modality for reference in references}) > 1:
        raise EnrolmentError("enrol pen captures and pictures separately; a customer may have both")
    if not (consent.strip() and consent.isprintable() and len(consent) <= MAX_CONSENT):
        raise EnrolmentError(f"say how the customer consented, in up to {MAX_CONSENT} characters")
