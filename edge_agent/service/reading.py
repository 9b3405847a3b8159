"""How a request carries a capture."""

from typing import Any

from pydantic import BaseModel

from edge_agent.capture.read import decode_signature
from edge_agent.signatures.signature import Signature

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

    def decode(self, data: bytes, name: str = "the capture") -> Signature:
        return decode_signature(data, self.format, self.y_up, self.time_unit, self.aspect, name)
