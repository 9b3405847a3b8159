"""The route that a checkout calls."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from pydantic import BaseModel

from edge_agent.matchers.verdict import Verdict
from edge_agent.release.calibration import RATES, Decision, Policy
from edge_agent.service import lanes
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.service.tokens import Rank
from edge_agent.till.verifier import Verifier


class Verifying(Reading):
    customer: str
    forgeries_accepted: float | None = None
    strangers_accepted: float | None = None


class Answer(BaseModel):
    """A checkout gets no score and no reasons, which would tell a forger what to improve."""

    id: int | None
    customer: str
    decision: Decision
    model: str
    score: float | None = None
    reasons: list[str] | None = None


def payment_routes(till: Verifier) -> APIRouter:
    api = APIRouter()

    @api.post("/verify", openapi_extra=CAPTURE, response_model_exclude_none=True)
    async def verify(
        request: Request,
        asked: Annotated[Verifying, Query()],
        key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
    ) -> Answer:
        """Decide on a signature. The two rates can only make the till's policy stricter."""
        data, rates = await request.body(), (asked.forgeries_accepted, asked.strangers_accepted)
        stricter = None
        if rates != (None, None):
            stricter = Policy(*(RATES[-1] if rate is None else rate for rate in rates))

        def decide() -> Verdict:
            query = asked.decode(data)
            return till.verify(asked.customer, query, stricter=stricter, idempotency_key=key)

        verdict = await lanes.for_payment(data).run(decide)
        answer = Answer(**vars(verdict))
        if request.scope["caller"].rank is not Rank.MANAGER:
            answer.score = answer.reasons = None
        return answer

    return api
