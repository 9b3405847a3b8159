"""The manager's routes. Each parses, calls the library, and answers."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, UploadFile
from fastapi.responses import HTMLResponse, JSONResponse, Response
from msgspec.structs import asdict

from edge_agent.errors import TillsignError
from edge_agent.features.usable import usable
from edge_agent.federation.standing import member_of
from edge_agent.guards.references import check_count
from edge_agent.service import lanes
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.signatures.kinds import Kind
from edge_agent.store.enrolment import Enrolment
from edge_agent.till import evidence as pages
from edge_agent.till.review import Comparison
from edge_agent.till.verifier import Verifier


class Enrolling(Reading):
    customer: str
    consent: str
    files: list[UploadFile]
    allow_training: bool | None = None
    replace: bool = False
    add: bool = False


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


@dataclass
class Overturned:
    warning: str


@dataclass
class Unaltered:
    till: str | None
    fingerprint: str


PAGE = {"requestBody": CAPTURE["requestBody"] | {"description": "An evidence page."}}


def _listed(enrolment: Enrolment) -> Listed:
    facts: dict[str, Any] = asdict(enrolment.record) | {"allow_training": enrolment.allows_training}
    return Listed(**{name: facts[name] for name in Listed.__annotations__})


def manager_routes(till: Verifier) -> APIRouter:
    api, enrolled = APIRouter(), till.store.customers

    @api.post("/enrol", status_code=201)
    async def enrol(asked: Annotated[Enrolling, Form(media_type="multipart/form-data")]) -> Listed:
        """Store 1 to 12 references. `consent` says how the customer agreed to verification."""
        check_count(len(asked.files))

        def work() -> Listed:
            record = till.enrol(
                asked.customer,
                [usable(asked.decode(f.file.read(), f.filename or "")) for f in asked.files],
                replace=asked.replace,
                add=asked.add,
                allow_training=asked.allow_training,
                consent=asked.consent,
            )
            return _listed(enrolled.find(record.customer, record.kind.modality))

        return await lanes.UPLOADS.run(work)

    @api.post("/check", openapi_extra=CAPTURE, status_code=204)
    async def check(request: Request, reading: Annotated[Reading, Query()]) -> None:
        """Refuse a capture that could not be a reference. Nothing is stored."""
        data = await request.body()
        await lanes.UPLOADS.run(lambda: usable(reading.decode(data)))

    @api.get("/customers")
    def customers(
        after: Annotated[int, Query(ge=0, le=2**62)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        customer: str | None = None,
    ) -> Page:
        """List all enrolments, or one customer's. Pass `next` as `after` for the next page."""
        if customer is not None:
            return Page(list(map(_listed, enrolled.of(customer))), None)
        page = list(islice(enrolled.after(after), limit))
        return Page(list(map(_listed, page)), page[-1].number if len(page) == limit else None)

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
        return till.references(customer)

    @api.get("/review")
    def compare(customer: str, verdict: int) -> Comparison:
        """A query under review beside the nearest reference, with the differing parts marked."""
        return till.comparison(customer, verdict)

    @api.post("/feedback", status_code=204, responses={200: {"model": Overturned}})
    def feedback(
        genuine: bool,
        customer: str | None = None,
        verdict: int | None = None,
        transaction: str | None = None,
    ) -> Response:
        """Record staff's answer to a review, or fraud found later.

        Give the `customer` and a recent `verdict`, or a `transaction` whose receipt is still kept.
        """
        if transaction is not None and verdict is None:
            warning = till.feedback_on(transaction, genuine=genuine, customer=customer)
        elif customer is not None and verdict is not None and transaction is None:
            warning = till.feedback(customer, verdict, genuine=genuine)
        else:
            raise TillsignError("give a customer and a verdict, or else a transaction")
        return JSONResponse({"warning": warning}) if warning else Response(status_code=204)

    @api.get("/evidence", response_class=HTMLResponse)
    def evidence(transaction: str, customer: str | None = None) -> Response:
        """A transaction's receipts as one signed page, to save and send as it is."""
        page = pages.write(till.store, transaction, customer, member_of(till.home))
        saving = {"content-disposition": 'attachment; filename="evidence.html"'}
        return HTMLResponse(page, headers=saving)

    @api.post("/evidence/check", openapi_extra=PAGE)
    async def check_evidence(request: Request, trust: str | None = None) -> Unaltered:
        """Refuse a page that was altered, or that does not bear the fingerprint in `trust`."""
        page = await request.body()
        checked = await lanes.UPLOADS.run(lambda: pages.check(page, trust))
        return Unaltered(checked.till, checked.fingerprint)

    return api
