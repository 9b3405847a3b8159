"""The routes of a checkout that has a pad of its own."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from fastapi import APIRouter, Header, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from edge_agent.release.calibration import RATES, Decision, Policy
from edge_agent.service import lanes
from edge_agent.service.failures import about_a_customer
from edge_agent.service.payment_queue import PaymentQueue
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.service.tokens import Rank
from edge_agent.signatures.image import Place
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.search import findings_of
from edge_agent.signatures.signature import Signature
from edge_agent.till.checkout import Examined
from edge_agent.till.drawing import svg
from edge_agent.till.history import modalities_of
from edge_agent.till.verifier import Verifier


class Paying(BaseModel, extra="forbid"):
    customer: str
    transaction: str | None = None
    forgeries_accepted: float | None = None
    strangers_accepted: float | None = None

    def stricter(self) -> Policy | None:
        if (rates := (self.forgeries_accepted, self.strangers_accepted)) == (None, None):
            return None
        return Policy(*(RATES[-1] if rate is None else rate for rate in rates))


class Verifying(Reading, Paying):
    """The route reads these itself: FastAPI would inspect each field's type at every payment."""

    @classmethod
    def of(cls, request: Request) -> Self:
        try:
            return cls.model_validate(dict(request.query_params))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error

    @classmethod
    def described(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        parameters = [
            {"name": name, "in": "query", "required": name in schema["required"], "schema": field}
            for name, field in schema["properties"].items()
        ]
        return CAPTURE | {"parameters": parameters}


class Answer(BaseModel):
    """A checkout gets no score and no reasons, which would tell a forger what to improve."""

    id: int | None
    customer: str
    decision: Decision
    model: str
    score: float | None = None
    reasons: list[str] | None = None
    place: Place | None = None


@dataclass
class Enrolled:
    customer: str
    enrolled: bool
    modalities: list[Modality]


@dataclass
class Preview:
    modality: Modality
    kind: Kind
    svg: str
    signatures: list[Place]
    """In a picture, best first. The drawing is of the first."""
    doubtful: bool


def checkout_routes(till: Verifier) -> APIRouter:
    api, queue = APIRouter(), PaymentQueue(till)

    @api.post("/verify", openapi_extra=Verifying.described(), response_model_exclude_none=True)
    async def verify(
        request: Request,
        key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
    ) -> Answer:
        """Decide on a signature. With a `transaction`, the till keeps a receipt.

        The two rates can only make the till's policy stricter.
        """
        asked = Verifying.of(request)
        data, stricter = await request.body(), asked.stricter()

        def look(query: Signature) -> Examined:
            return till.examine(asked.customer, query, stricter, asked.transaction)

        def examine() -> Examined:
            return asked.verified(till, asked.customer, data, look)

        with about_a_customer():  # who may be erased between the match and the record
            if (lane := lanes.for_payment(data)) is lanes.PAYMENTS:
                verdict = await queue.verify(examine, key)
            else:
                verdict = await lane.run(lambda: till.record(examine(), key))
        answer = Answer(**vars(verdict))
        if request.scope["caller"].rank is not Rank.MANAGER:
            answer.score = answer.reasons = None
        return answer

    @api.get("/enrolled")
    def enrolled(customer: str) -> Enrolled:
        """Whether the customer can pay by signing, and with what."""
        modalities = modalities_of(till.store, customer)
        return Enrolled(customer, bool(modalities), modalities)

    @api.post("/preview", openapi_extra=CAPTURE)
    async def preview(request: Request, reading: Annotated[Reading, Query()]) -> Preview:
        """The ink that would be kept of a capture. Nothing is stored."""
        data = await request.body()

        def draw() -> Preview:
            found = findings_of(kept := reading.usable(till, data))
            places, doubtful = [finding.place for finding in found], bool(found and found[0].doubt)
            return Preview(kept.kind.modality, kept.kind, svg(kept), places, doubtful)

        return await lanes.UPLOADS.run(draw)

    return api
