"""The routes of a customer's screen, which shows a payment and takes the signature for it."""

import hashlib
import math
import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request

from edge_agent.service import lanes
from edge_agent.service.long_polls import LongPolls, Wait
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.signatures.kinds import Modality
from edge_agent.store.payments import Payment, State
from edge_agent.till.history import modalities_of
from edge_agent.till.payments import TRIES, Payments, deadline
from edge_agent.till.verifier import Verifier


class Signing(Reading):
    ticket: str


@dataclass
class Shown:
    ticket: str
    customer: str
    amount: str
    modalities: list[Modality]
    state: State
    tries_left: int
    verdict: int | None
    expires_in: int


@dataclass
class Screen:
    version: str
    payment: Shown | None


def screen_routes(till: Verifier, payments: Payments, polls: LongPolls) -> APIRouter:
    api = APIRouter()

    def shown(payment: Payment) -> Shown:
        return Shown(
            ticket=payment.ticket,
            customer=payment.terms.customer,
            amount=payment.terms.amount,
            modalities=modalities_of(till.store, payment.terms.customer),
            state=payment.state,
            tries_left=TRIES - len(payment.tries),
            verdict=payment.verdict,
            expires_in=0 if payment.state.final else math.ceil(deadline(payment) - time.time()),
        )

    @api.get("/screen")
    async def screen(request: Request, seen: str = "", wait: Wait = 0) -> Screen:
        """What to show, once its `version` is not the one `seen`, or the wait is over."""

        def look() -> Screen:
            if not (payment := payments.shown_on(request.scope["caller"].name)):
                return Screen("idle", None)
            return Screen(f"{payment.ticket}.{len(payment.tries)}.{payment.state}", shown(payment))

        return await polls.until(request, wait, look, lambda now: now.version != seen)

    @api.post("/screen/sign", openapi_extra=CAPTURE)
    async def sign(request: Request, asked: Annotated[Signing, Query()]) -> Shown:
        """Sign for the payment. The same capture again is no new try."""
        data = await request.body()

        def work() -> Shown:
            payment = payments.with_ticket(request.scope["caller"].name, asked.ticket)
            customer, digest = payment.terms.customer, hashlib.sha256(data).hexdigest()
            return shown(
                asked.verified(till, customer, data, lambda q: payments.sign(payment, q, digest))
            )

        return await lanes.for_payment(data).run(work)

    @api.post("/screen/decline")
    def decline(request: Request, ticket: str) -> Shown:
        """The customer will not sign. It changes only a payment that waits for a signature."""
        return shown(payments.decline(payments.with_ticket(request.scope["caller"].name, ticket)))

    return api
