"""The routes with which a manager looks after customers."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query

from edge_agent.errors import TillsignError
from edge_agent.release.calibration import Decision
from edge_agent.service.failures import about_a_customer
from edge_agent.service.wording import Caution, warning_codes
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.receipt import Receipt
from edge_agent.store.search import Search
from edge_agent.store.verdicts import Recorded
from edge_agent.till.history import history_of
from edge_agent.till.verifier import Verifier


@dataclass
class Listed:
    customer: str
    kind: Kind
    references: int
    learned: int
    from_visits: int
    enrolled_at: float
    consent: str
    allow_training: bool
    warnings: list[str]
    warning_codes: list[Caution]
    held: bool
    in_conflict: bool
    last_visit: float | None


@dataclass
class Page:
    customers: list[Listed]
    next: int | None
    more: bool


@dataclass
class PastVerdict:
    verdict: int | None
    time: float | None
    decision: Decision
    genuine: bool | None
    modality: Modality
    transaction: str | None
    score: float
    reasons: list[str]


@dataclass
class KeptReceipt:
    transaction: str
    time: float
    decision: Decision
    genuine: bool | None
    actor: str
    answered_by: str | None


@dataclass
class Customer:
    customer: str
    enrolments: list[Listed]
    held: bool
    allow_training: bool
    history: list[PastVerdict]
    receipts: list[KeptReceipt]


def listed(enrolment: Enrolment) -> Listed:
    record = enrolment.record
    return Listed(
        customer=record.customer,
        kind=record.kind,
        references=record.references,
        learned=record.learned,
        from_visits=record.from_visits,
        enrolled_at=record.enrolled_at,
        consent=record.consent,
        allow_training=enrolment.allows_training,
        warnings=record.warnings,
        warning_codes=warning_codes(record.warnings),
        held=enrolment.tries.spent,
        in_conflict=enrolment.disputed,
        last_visit=enrolment.used_at,
    )


def _past(past: Recorded) -> PastVerdict:
    verdict = past.verdict
    facts = past.genuine, past.modality, past.transaction
    return PastVerdict(
        verdict.id, past.made_at, verdict.decision, *facts, verdict.score, verdict.reasons
    )


def _kept(receipt: Receipt) -> KeptReceipt:
    actors = receipt.actor, receipt.answers[-1].actor if receipt.answers else None
    return KeptReceipt(
        receipt.transaction, receipt.time, receipt.decision, receipt.genuine, *actors
    )


def customer_routes(till: Verifier) -> APIRouter:
    api, enrolled, finder = APIRouter(), till.store.customers, Search(till.store)

    @api.get("/customers")
    def customers(
        after: Annotated[int, Query(ge=0, le=2**62)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        customer: str | None = None,
        search: str | None = None,
        held: bool = False,
    ) -> Page:
        """List enrolments: all, one customer's, those whose id holds a text, or those on hold.

        Only the list of all has pages: pass `next` as `after`.
        """
        if held + (search is not None) + (customer is not None) > 1:
            raise TillsignError("give only one of customer, search and held")
        if customer is not None:
            return Page(list(map(listed, enrolled.of(customer))), None, False)
        if search or held:
            found = finder.containing(search, limit + 1) if search else finder.held(limit + 1)
            return Page(list(map(listed, found[:limit])), None, len(found) > limit)
        found = list(islice(enrolled.after(after), limit + 1))
        more = len(found) > limit
        return Page(list(map(listed, found[:limit])), found[-2].number if more else None, more)

    @api.get("/customer")
    def customer(customer: str) -> Customer:
        """A customer's enrolments, recent verdicts and receipts."""
        with about_a_customer():
            found = history_of(till.store, customer)
        first, *_ = rows = list(map(listed, found.enrolments))
        past = list(map(_past, found.verdicts)), list(map(_kept, found.receipts))
        return Customer(first.customer, rows, first.held, first.allow_training, *past)

    @api.get("/references")
    def references(customer: str) -> list[str]:
        """Each of a customer's references, as an SVG document."""
        with about_a_customer():
            return till.references(customer)

    @api.post("/hold", status_code=204)
    def hold(customer: str, held: bool) -> None:
        """Have a person check the customer's next signature, or lift that."""
        with about_a_customer():
            till.set_hold(customer, held)

    @api.post("/consent", status_code=204)
    def consent(customer: str, allow_training: bool) -> None:
        """Record that a customer agrees to training, or no longer does."""
        with about_a_customer():
            till.set_training_consent(customer, allow_training)

    @api.post("/erase", status_code=204)
    def erase(customer: str) -> None:
        """Forget a customer for good."""
        with about_a_customer():
            till.erase(customer)

    return api
