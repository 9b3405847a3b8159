"""The routes that say who is calling, and that sign staff in and out."""

from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from edge_agent.errors import StoreError, TillsignError
from edge_agent.service import lanes
from edge_agent.service.callers import bearer
from edge_agent.service.staff import SignIns, seconds_left
from edge_agent.service.tokens import Rank
from edge_agent.till.answers import open_reviews
from edge_agent.till.verifier import Verifier

COUNTED_REVIEWS = 100


@dataclass
class Session:
    role: Rank
    name: str
    collecting: bool
    lapses_in: int | None = None
    """Seconds, for a member of staff."""
    open_reviews: int = 0
    has_staff: bool = False


@dataclass
class Member:
    name: str
    role: Rank


@dataclass
class Staff:
    staff: list[Member]


class SigningIn(BaseModel):
    name: str
    pin: str = Field(max_length=100)


@dataclass
class SignedIn(Member):
    token: str
    lapses_in: int


def session_routes(till: Verifier, sign_ins: SignIns, collecting: bool) -> APIRouter:
    api = APIRouter()

    @api.get("/session")
    def session(request: Request) -> Session:
        """What the token may do."""
        caller = request.scope["caller"]
        found = Session(caller.rank, caller.name, collecting)
        if caller.device and (signed_in := sign_ins.find(bearer(request.headers))):
            found.lapses_in = seconds_left(signed_in)
        with suppress(StoreError):  # a page that cannot start could not say what is wrong
            found.open_reviews = len(open_reviews(till.store, COUNTED_REVIEWS))
            found.has_staff = bool(sign_ins.staff.members())
        return found

    @api.get("/staff")
    def staff() -> Staff:
        """Who can sign in."""
        return Staff([Member(m.name, Rank(m.role)) for m in sign_ins.staff.members().values()])

    @api.post("/staff/sign-in")
    async def sign_in(request: Request, asked: SigningIn) -> SignedIn:
        """Call it with a device's token. It gives a token to use in the place of that one."""
        if request.scope["caller"].device:
            raise TillsignError("sign in with the device's token")
        device = bearer(request.headers)
        token, new = await lanes.SIGN_INS.run(lambda: sign_ins.begin(asked.name, asked.pin, device))
        return SignedIn(new.name, Rank(new.role), token, seconds_left(new))

    @api.post("/staff/sign-out", status_code=204)
    def sign_out(request: Request) -> None:
        """End the sign-in whose token this is."""
        sign_ins.end(bearer(request.headers))

    return api
