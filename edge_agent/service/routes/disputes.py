"""The routes for a disputed payment: reporting fraud, and the evidence."""

from dataclasses import dataclass

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response

from edge_agent.errors import TillsignError
from edge_agent.federation.standing import member_of
from edge_agent.service import lanes
from edge_agent.service.reading import CAPTURE
from edge_agent.till import evidence as pages
from edge_agent.till.verifier import Verifier


@dataclass
class Overturned:
    warning: str


@dataclass
class Unaltered:
    till: str | None
    fingerprint: str


PAGE = {"requestBody": CAPTURE["requestBody"] | {"description": "An evidence page."}}


def dispute_routes(till: Verifier) -> APIRouter:
    api = APIRouter()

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
