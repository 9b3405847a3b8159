"""The routes with which a manager chooses between two people who were enrolled under one id."""

from dataclasses import dataclass

from fastapi import APIRouter

from edge_agent.service.failures import about_a_customer
from edge_agent.till.conflicts import Side
from edge_agent.till.verifier import Verifier


@dataclass
class Conflicts:
    customers: list[str]


@dataclass
class Conflict:
    sides: list[Side]


def conflict_routes(till: Verifier) -> APIRouter:
    api = APIRouter()

    @api.get("/conflicts")
    def conflicts() -> Conflicts:
        """The ids under which tills of this group enrolled different signatures."""
        return Conflicts(till.conflicts())

    @api.get("/conflict")
    def conflict(customer: str) -> Conflict:
        """The rival enrolments, each with its references as SVG."""
        with about_a_customer():
            return Conflict(till.sides(customer))

    @api.post("/conflict/choose", status_code=204)
    def choose(customer: str, side: str) -> None:
        """Keep the side with this `code` at every till of the group, and drop the others."""
        with about_a_customer():
            till.choose(customer, side)

    return api
