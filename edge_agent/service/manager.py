"""The manager's routes. Each parses, calls the library, and answers."""

from dataclasses import dataclass
from typing import Annotated, Any

import anyio.to_thread
import msgspec
from fastapi import APIRouter, Form, Query, Request, UploadFile

from edge_agent.features.usable import usable
from edge_agent.guards.references import check_count
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.signatures.kinds import Kind
from edge_agent.store.customers import Customer
from edge_agent.till import review
from edge_agent.till.drawing import svg
from edge_agent.till.verifier import Verifier


class Enrolling(Reading):
    customer: str
    consent: str
    files: list[UploadFile]
    allow_training: bool = False
    replace: bool = False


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


def manager_routes(till: Verifier) -> APIRouter:
    api = APIRouter()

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
            till.store.customers.page(after, limit)
            if customer is None
            else till.store.customers.of(customer)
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
        with till.store.database.transaction():
            enrolments = till.store.customers.find_all(customer)
            found = [s for enrolment in enrolments for s in till.templates.references(enrolment)]
            till.store.audit.record("view references", enrolments[0].record.handle)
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
