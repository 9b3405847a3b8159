"""What a failed request is told: a cause for people, and a code for programs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from edge_agent import errors
from edge_agent.service.tokens import Caller, Rank
from edge_agent.till import payments
from edge_agent.till.answers import AnsweredError

log = logging.getLogger(__name__)


class Code(StrEnum):
    BAD_TOKEN = auto()
    SIGNED_OUT = auto()
    NEEDS_ROLE = auto()
    FOREIGN_ORIGIN = auto()
    WRONG_PIN = auto()
    PIN_LOCKED = auto()
    NOT_ENROLLED = auto()
    OTHER_MODALITY = auto()
    NOT_FOUND = auto()
    ALREADY_ENROLLED = auto()
    ALREADY_ANSWERED = auto()
    PAYMENT_CLOSED = auto()
    SCREEN_BUSY = auto()
    WRONG_MODALITY = auto()
    CONFLICT = auto()
    TOO_LARGE = auto()
    UNREADABLE = auto()
    NOT_A_SIGNATURE = auto()
    NO_SIGNATURE_IN_PICTURE = auto()
    PICTURES_UNSUPPORTED = auto()
    COPIED_REFERENCE = auto()
    ODD_REFERENCE = auto()
    REFERENCES_DISAGREE = auto()
    MIXED_MODALITIES = auto()
    TWO_WRITERS = auto()
    BAD_REQUEST = auto()
    TOO_MANY_REQUESTS = auto()
    BUSY = auto()
    STORE_FAILED = auto()
    MODEL_FAILED = auto()
    UNEXPECTED = auto()


class Failure(BaseModel):
    error: str
    code: Code
    again: list[int] | None = None
    """At enrolment: the references to sign again, counted from 0."""
    copy_of: list[int] | None = None
    """The reference that each of those repeats."""
    genuine: bool | None = None
    """The answer that a review has had."""
    role: Rank | None = None
    tries_left: int | None = None
    retry_after: int | None = None


class Refusal(HTTPException):
    """`details` are the other fields of a `Failure`."""

    def __init__(self, status: int, code: Code, why: str, **details: Any):
        super().__init__(status, why)
        self.failure = Failure(error=why, code=code, **details)


EXPECTED = errors.TillsignError, RequestValidationError, HTTPException, OSError, ClientDisconnect

# The first that fits counts.
_KINDS: dict[type[Exception], tuple[int, Code]] = {
    payments.ClosedError: (409, Code.PAYMENT_CLOSED),
    payments.ScreenBusyError: (409, Code.SCREEN_BUSY),
    AnsweredError: (409, Code.ALREADY_ANSWERED),
    errors.ConflictError: (409, Code.CONFLICT),
    errors.NotEnrolledError: (404, Code.NOT_FOUND),
    errors.CaptureError: (422, Code.NOT_A_SIGNATURE),
    errors.StoreError: (503, Code.STORE_FAILED),
    OSError: (503, Code.STORE_FAILED),
    errors.ReleaseError: (503, Code.MODEL_FAILED),
    errors.TillsignError: (422, Code.BAD_REQUEST),
    ClientDisconnect: (422, Code.BAD_REQUEST),
    Exception: (500, Code.UNEXPECTED),
}

# The full causes name the till's files, or how to install it. Only a manager gets those.
_PLAIN = {
    Code.STORE_FAILED: "the till cannot use its store; its log says why",
    Code.MODEL_FAILED: "the till cannot use its model; its log says why",
    Code.UNEXPECTED: "the till failed; its log says why",
    Code.PICTURES_UNSUPPORTED: "this till cannot read pictures",
}


@contextmanager
def about_a_customer() -> Iterator[None]:
    """For work in which nothing else can be missing."""
    try:
        yield
    except errors.NotEnrolledError as error:
        raise Refusal(404, Code.NOT_ENROLLED, str(error)) from error


def failure_response(error: Exception, caller: Caller | None) -> JSONResponse:
    refusal = _refusal(error)
    failure, status, headers = refusal.failure, refusal.status_code, dict(refusal.headers or {})
    if failure.code in _PLAIN:
        log.error("%s", error)
        if not (caller and caller.rank is Rank.MANAGER):
            failure.error = _PLAIN[failure.code]
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    if failure.retry_after:
        headers["retry-after"] = str(failure.retry_after)
    if status == 429 and not caller:
        headers["connection"] = "close"  # refusing takes time too
    return JSONResponse(failure.model_dump(exclude_none=True), status, headers)


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        code = Code.NOT_FOUND if error.status_code in (404, 405) else Code.BAD_REQUEST
        refusal = Refusal(error.status_code, code, error.detail)
        refusal.headers = error.headers
        return refusal
    if isinstance(error, RequestValidationError):
        causes = (f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()[:5])
        return Refusal(422, Code.BAD_REQUEST, "; ".join(causes))
    status, code = next(found for kind, found in _KINDS.items() if isinstance(error, kind))
    genuine = error.genuine if isinstance(error, AnsweredError) else None
    return Refusal(status, code, str(error), genuine=genuine)
