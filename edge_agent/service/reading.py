"""How a request carries a capture, and the codes for one that cannot be used."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel

from broker.support.extras import has_extra
from edge_agent.capture.read import decode_signature
from edge_agent.errors import CaptureError, NotEnrolledError, UnsignedError
from edge_agent.service.failures import Code, Refusal
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature
from edge_agent.till.history import modalities_of
from edge_agent.till.verifier import Verifier

T = TypeVar("T")

CAPTURE: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "The capture's bytes, in any format.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Reading(BaseModel, extra="forbid"):
    """A misspelt parameter is refused: a payment must not go through on the default policy."""

    format: str | None = None
    y_up: bool | None = None
    time_unit: str | None = None
    aspect: float | None = None
    rate: float | None = None
    page: int | None = None
    region: str | None = None

    def decode(self, data: bytes, name: str = "the capture") -> Signature:
        corrections = self.format, self.y_up, self.time_unit, self.aspect
        try:
            return decode_signature(data, *corrections, name, self.page, self.region, self.rate)
        except CaptureError as error:
            lacking = not has_extra("image") and "the image extra" in str(error)
            code = Code.PICTURES_UNSUPPORTED if lacking else Code.UNREADABLE
            raise Refusal(422, code, str(error)) from error

    def usable(self, till: Verifier, data: bytes, name: str = "the capture") -> Signature:
        signature = self.decode(data, name)
        try:
            return till.usable(signature)
        except CaptureError as error:
            raise _no_signature(signature, error) from error

    def verified(
        self, till: Verifier, customer: str, data: bytes, verify: Callable[[Signature], T]
    ) -> T:
        """Give the capture to `verify`, which checks it as the customer's."""
        query = self.decode(data)
        try:
            return verify(query)
        except CaptureError as error:
            raise _no_signature(query, error) from error
        except NotEnrolledError as error:
            code = Code.OTHER_MODALITY if modalities_of(till.store, customer) else Code.NOT_ENROLLED
            raise Refusal(404, code, str(error)) from error


def _no_signature(signature: Signature, error: CaptureError) -> Refusal:
    if signature.kind.modality is Modality.PEN:
        return Refusal(422, Code.NOT_A_SIGNATURE, str(error))
    unsigned = isinstance(error, UnsignedError)  # or else a later page cannot be read
    return Refusal(422, Code.NO_SIGNATURE_IN_PICTURE if unsigned else Code.UNREADABLE, str(error))
