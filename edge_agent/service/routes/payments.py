"""The routes of software that asks for a signature on a customer's screen."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from edge_agent.errors import NotEnrolledError
from edge_agent.service import lanes
from edge_agent.service.failures import about_a_customer
from edge_agent.service.long_polls import LongPolls, Wait
from edge_agent.service.routes.checkout import Paying
from edge_agent.service.tokens import Caller, Rank, Tokens
from edge_agent.store.payments import Payment, State, Terms
from edge_agent.till.payments import Payments


class Starting(Paying):
    id: str = Field(min_length=1, max_length=200)
    screen: str
    amount: str
    seconds: int = Field(120, ge=1, le=3600)


@dataclass
class Outcome:
    id: str
    customer: str
    amount: str
    state: State
    final: bool
    verdict: int | None


def _outcome(payment: Payment) -> Outcome:
    terms, state = payment.terms, payment.state
    return Outcome(terms.id, terms.customer, terms.amount, state, state.final, payment.verdict)


def payment_routes(payments: Payments, tokens: Tokens, polls: LongPolls) -> APIRouter:
    api = APIRouter()

    @api.post("/payments", status_code=201)
    async def start_payment(request: Request, asked: Annotated[Starting, Query()]) -> Outcome:
        """Ask for a signature on a screen. The same request again gives the same payment."""
        if not tokens.has(Caller(Rank.SCREEN, asked.screen)):
            raise NotEnrolledError(f"there is no screen's token called {asked.screen}")
        terms = Terms(
            starter=str(request.scope["caller"]),
            id=asked.id,
            screen=asked.screen,
            customer=asked.customer,
            amount=asked.amount,
            transaction=asked.transaction,
            stricter=asked.stricter(),
            seconds=asked.seconds,
        )
        with about_a_customer():
            return _outcome(await lanes.PAYMENTS.run(lambda: payments.start(terms)))

    @api.get("/payments")
    async def payment(request: Request, id: str, wait: Wait = 0) -> Outcome:
        """A payment that this token started, once it is final or the wait is over."""
        starter = str(request.scope["caller"])
        return await polls.until(
            request, wait, lambda: _outcome(payments.named(starter, id)), lambda seen: seen.final
        )

    @api.post("/payments/cancel")
    async def cancel_payment(request: Request, id: str) -> Outcome:
        """End a payment. One that has ended stays as it is, so read the `state`."""
        starter = str(request.scope["caller"])
        return _outcome(await lanes.PAYMENTS.run(lambda: payments.cancel(starter, id)))

    return api
