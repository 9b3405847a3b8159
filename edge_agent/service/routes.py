"""The API. Each route parses, calls the library, and answers."""

from dataclasses import dataclass
from typing import Annotated, Any

import anyio.to_thread
import msgspec
from fastapi import APIRouter, Form, Query, Request, UploadFile
from pydantic import BaseModel

from edge_agent import review
from edge_agent.capture import picture
from edge_agent.capture.read import decode_signature
from edge_agent.drawing import svg
from edge_agent.enrolment import check_count
from edge_agent.kinds import Kind
from edge_agent.model.calibration import RATES, Decision, Policy
from edge_agent.service.tokens import Rank
from edge_agent.signature import Signature, usable
from edge_agent.store.customers import Customer
from edge_agent.verdict import Verdict
from edge_agent.verifier import Verifier

QUICK_BYTES = 64 * 1024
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


class Verifying(Reading):
    customer: str
    forgeries_accepted: float | None = None
    strangers_accepted: float | None = None


# FastAPI would take a tenth of a verification's time to read these, so the route reads its own.
_VERIFYING = {
    "parameters": [
        {"in": "header", "name": "Idempotency-Key", "schema": {"type": "string"}},
        *(
            {"in": "query", "name": name, "required": name == "customer", "schema": schema}
            for name, schema in Verifying.model_json_schema()["properties"].items()
        ),
    ]
}


class Enrolling(Reading):
    customer: str
    consent: str
    files: list[UploadFile]
    allow_training: bool = False
    replace: bool = False


class Answer(BaseModel):
    """A checkout gets no score and no reasons, which would tell a forger what to improve."""

    id: int | None
    customer: str
    decision: Decision
    model: str
    score: float | None = None
    reasons: list[str] | None = None


@dataclass
class Listed:
    customer: str
    kind: Kind
    references: int
    learned: int
    enrolled_at: float
    consent: str
    allow_training: bool
    warnings: list[str]


@dataclass
class Page:
    customers: list[Listed]
    next: int | None


def _listed(record: Customer, allow_training: bool) -> Listed:
    facts: dict[str, Any] = msgspec.structs.asdict(record) | {"allow_training": allow_training}
    return Listed(**{name: facts[name] for name in Listed.__annotations__})


def routes(till: Verifier) -> APIRouter:
    api = APIRouter()

    @api.post("/verify", openapi_extra=CAPTURE | _VERIFYING, response_model_exclude_none=True)
    async def verify(request: Request) -> Answer:
        """Decide on a signature. The two rates can only make the till's policy stricter."""
        asked = Verifying.model_validate(dict(request.query_params))
        key = request.headers.get("idempotency-key")
        data, rates = await request.body(), (asked.forgeries_accepted, asked.strangers_accepted)
        stricter = None
        if rates != (None, None):
            stricter = Policy(*(RATES[-1] if rate is None else rate for rate in rates))

        def decide() -> Verdict:
            query = asked.decode(data)
            return till.verify(asked.customer, query, stricter=stricter, idempotency_key=key)

        # A usual pen capture is done sooner than it could be handed to a thread and back.
        quick = len(data) < QUICK_BYTES and not picture.recognise(data)
        verdict = decide() if quick else await anyio.to_thread.run_sync(decide)
        answer = Answer(**vars(verdict))
        if request.scope["caller"].rank is not Rank.MANAGER:
            answer.score = answer.reasons = None
        return answer

    @api.post("/enrol", status_code=201)
    def enrol(asked: Annotated[Enrolling, Form(media_type="multipart/form-data")]) -> Listed:
        """Store 1 to 12 references. `consent` says how the customer agreed to verification."""
        check_count(len(asked.files))
        record = till.enrol(
            asked.customer,
            [usable(asked.decode(file.file.read(), file.filename or "")) for file in asked.files],
            replace=asked.replace,
            allow_training=asked.allow_training,
            consent=asked.consent,
        )
        return _listed(record, asked.allow_training)

    @api.post("/check", openapi_extra=CAPTURE, status_code=204)
    async def check(request: Request, reading: Annotated[Reading, Query()]) -> None:
        """Refuse a capture that could not be a reference. Nothing is stored."""
        data = await request.body()
        await anyio.to_thread.run_sync(lambda: usable(reading.decode(data)))

    @api.get("/customers")
    def customers(
        after: Annotated[int, Query(ge=0, le=2**62)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        customer: str | None = None,
    ) -> Page:
        """List all enrolments, or one customer's. Pass `next` as `after` for the next page."""
        page = (
            till.customers.page(after, limit) if customer is None else till.customers.of(customer)
        )
        listed = [_listed(enrolment.record, enrolment.allows_training) for enrolment in page]
        return Page(listed, page[-1].number if len(page) == limit and not customer else None)

    @api.post("/erase", status_code=204)
    def erase(customer: str) -> None:
        """Forget a customer for good."""
        till.erase(customer)

    @api.post("/consent", status_code=204)
    def consent(customer: str, allow_training: bool) -> None:
        """Record that a customer agrees to training, or no longer does."""
        till.set_training_consent(customer, allow_training)

    @api.get("/references")
    def references(customer: str) -> list[str]:
        """Each of a customer's references, as an SVG document."""
        with till.database.transaction():
            enrolments = till.customers.find_all(customer)
            found = [s for enrolment in enrolments for s in till.templates.references(enrolment)]
            till.audit.record("view references", enrolments[0].record.handle)
        return [svg(signature) for signature in found]

    @api.get("/review")
    def compare(customer: str, verdict: int) -> review.Comparison:
        """A query under review beside the nearest reference, with the differing parts marked."""
        return review.comparison(till, customer, verdict)

    @api.post("/feedback", status_code=204)
    def feedback(customer: str, verdict: int, genuine: bool) -> None:
        """Record staff's answer to a review, or what came out later about any recent verdict."""
        till.feedback(customer, verdict, genuine=genuine)

    return api
