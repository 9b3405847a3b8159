"""Put the routes, the page and admission together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect

from edge_agent import errors
from edge_agent.service.admission import MAX_BODY, Admission, refusal
from edge_agent.service.connections import Occupancy
from edge_agent.service.health import health_routes
from edge_agent.service.manager import manager_routes
from edge_agent.service.payments import payment_routes
from edge_agent.service.tokens import Tokens
from edge_agent.service.volunteers import volunteer_routes
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

_STATUS = {
    errors.NotEnrolledError: 404,
    errors.ConflictError: 409,
    errors.StoreError: 503,
    errors.ReleaseError: 503,
    OSError: 503,
}

MultiPartParser.spool_max_size = max(MAX_BODY.values())  # no upload may reach the disk in the clear


@dataclass
class Failure:
    error: str
    again: list[int] | None = None
    """At enrolment: the references to sign again, counted from 0."""


def create_app(till: Verifier, names: set[str] | None, rate: int, collect: Path | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        till.close()

    app = FastAPI(
        title="tillsign",
        version=version("tillsign"),
        docs_url=None,  # these two pages load scripts from the internet
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=lifespan,
        responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(payment_routes(till), prefix="/v1")
    app.include_router(manager_routes(till), prefix="/v1")
    app.include_router(health_routes(till))
    if collect:
        app.include_router(volunteer_routes(collect), prefix="/v1")

    @app.get("/v1/session")
    async def session(request: Request) -> dict[str, str | bool]:
        """What the token may do."""
        return {"role": request.scope["caller"].rank, "collecting": bool(collect)}

    for kind in (
        errors.TillsignError,
        RequestValidationError,
        HTTPException,
        OSError,
        ClientDisconnect,
    ):
        app.add_exception_handler(kind, _failure)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    app.add_middleware(Occupancy)
    app.add_middleware(Admission, Tokens(till.home), names, rate)
    _describe_tokens(app.openapi())
    return app


def _describe_tokens(schema: dict[str, Any]) -> None:
    """Admission checks them, so FastAPI does not know."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]


async def _failure(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return refusal(error)
    if isinstance(error, RequestValidationError):
        causes = (f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()[:5])
        return JSONResponse({"error": "; ".join(causes)}, 422)
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 422)
    if status == 503:
        log.error("%s", error)
    body: dict[str, object] = {"error": str(error) if request.scope["caller"] else "not working"}
    if isinstance(error, errors.EnrolmentError) and error.culprits:
        body["again"] = error.culprits
    return JSONResponse(body, status)
