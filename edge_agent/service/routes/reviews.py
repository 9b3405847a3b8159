"""The routes of a reviewer."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query

from edge_agent.errors import NotEnrolledError
from edge_agent.service.failures import Code, Refusal
from edge_agent.service.wording import Reason, reason_codes
from edge_agent.store.payments import State
from edge_agent.store.verdicts import Recorded
from edge_agent.till.answers import AnsweredError, answer_review, check_open, open_reviews
from edge_agent.till.payments import Payments
from edge_agent.till.review import Comparison
from edge_agent.till.verifier import Verifier


@dataclass
class Review:
    verdict: int
    customer: str
    time: float | None
    transaction: str | None
    amount: str | None = None
    payment: State | None = None
    """Of the payment that software started, if it belongs to one."""


@dataclass
class Queue:
    reviews: list[Review]
    more: bool


@dataclass(frozen=True)
class Compared(Comparison):
    reason_codes: list[Reason]


def review_routes(till: Verifier, payments: Payments) -> APIRouter:
    api = APIRouter()

    def listed(recorded: Recorded) -> Review:
        verdict = recorded.verdict
        review = Review(verdict.id or 0, verdict.customer, recorded.made_at, recorded.transaction)
        if payment := payments.of_verdict(review.verdict):
            review.amount, review.payment = payment.terms.amount, payment.state
        return review

    @api.get("/reviews")
    def reviews(limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Queue:
        """The reviews that nobody has answered, newest first."""
        found = open_reviews(till.store, limit + 1)
        return Queue(list(map(listed, found[:limit])), len(found) > limit)

    @api.get("/review")
    def compare(customer: str, verdict: int) -> Compared:
        """A query under review beside the nearest reference, with the differing parts marked."""
        try:
            seen = till.comparison(customer, verdict)
        except NotEnrolledError:
            try:
                check_open(till.store, customer, verdict)
            except AnsweredError as error:
                code = Code.ALREADY_ANSWERED
                raise Refusal(404, code, str(error), genuine=error.genuine) from error
            raise
        return Compared(**vars(seen), reason_codes=reason_codes(seen.reasons))

    @api.post("/reviews/answer", status_code=204)
    def answer(customer: str, verdict: int, genuine: bool) -> None:
        """Answer an open review. Whoever comes second is told the first answer."""
        answer_review(till.store, customer, verdict, genuine)

    return api
