"""Put the routes, the page and the request checks together."""

import mimetypes
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.formparsers import MultiPartParser
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from edge_agent.service.callers import Callers
from edge_agent.service.collection import Collection
from edge_agent.service.connections import Occupancy
from edge_agent.service.failures import EXPECTED, Failure, failure_response
from edge_agent.service.long_polls import LongPolls
from edge_agent.service.request_checks import MAX_BODY, RATE, RequestChecks
from edge_agent.service.routes.checkout import checkout_routes
from edge_agent.service.routes.conflicts import conflict_routes
from edge_agent.service.routes.customers import customer_routes
from edge_agent.service.routes.disputes import dispute_routes
from edge_agent.service.routes.drills import drill_routes
from edge_agent.service.routes.enrolment import enrolment_routes
from edge_agent.service.routes.health import health_routes
from edge_agent.service.routes.payments import payment_routes
from edge_agent.service.routes.reviews import review_routes
from edge_agent.service.routes.screen import screen_routes
from edge_agent.service.routes.session import session_routes
from edge_agent.service.routes.volunteers import volunteer_routes
from edge_agent.service.staff import SignIns
from edge_agent.service.tokens import Tokens
from edge_agent.service.wording import PAGE
from edge_agent.store.staff import StaffFile
from edge_agent.till.payments import Payments
from edge_agent.till.verifier import Verifier

MultiPartParser.spool_max_size = max(MAX_BODY.values())  # no upload may reach the disk in the clear
mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers refuse


@dataclass(frozen=True)
class Options:
    rate: int = RATE
    """Requests a second, for a token."""
    collect: Path | None = None
    origins: tuple[str, ...] = ()
    """Other web origins that may call."""
    words: dict[str, str] = field(default_factory=dict)
    run: str = field(default_factory=secrets.token_hex)
    """The same for all workers, until the service stops."""


def create_app(till: Verifier, names: set[str] | None, options: Options) -> ASGIApp:
    staff = StaffFile(till.home)
    callers = Callers(Tokens(till.home), SignIns(staff, till.store, options.run))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        staff.close()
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
    _add_routes(app, till, callers, options)
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, _failure)
    app.add_middleware(Occupancy)
    app.add_middleware(RequestChecks, callers, names, options.origins, options.rate)
    _describe_tokens(app.openapi())
    return _open_to(options.origins, app) if options.origins else app


def _add_routes(app: FastAPI, till: Verifier, callers: Callers, options: Options) -> None:
    payments, polls = Payments(till), LongPolls(callers)
    routers = [
        checkout_routes(till),  # first, since each request is tried against the routes in order
        payment_routes(payments, callers.tokens, polls),
        screen_routes(till, payments, polls),
        session_routes(till, callers.sign_ins, bool(options.collect)),
        review_routes(till, payments),
        enrolment_routes(till),
        customer_routes(till),
        conflict_routes(till),
        dispute_routes(till),
        drill_routes(till),
    ]
    if options.collect:
        routers.append(volunteer_routes(till, Collection(options.collect)))
    for router in routers:
        app.include_router(router, prefix="/v1")
    app.include_router(health_routes(till))

    @app.get("/words.json", include_in_schema=False)
    async def words() -> dict[str, str]:
        return options.words

    app.mount("/", StaticFiles(directory=PAGE, html=True))


def _open_to(origins: tuple[str, ...], app: ASGIApp) -> ASGIApp:
    """Outermost, so that those origins can read every refusal too."""
    return CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=("GET", "POST"),
        allow_headers=("Authorization", "Idempotency-Key"),
        allow_private_network=True,
        expose_headers=("Retry-After",),
    )


def _describe_tokens(schema: dict[str, Any]) -> None:
    """RequestChecks checks them, so FastAPI does not know."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]


async def _failure(request: Request, error: Exception) -> JSONResponse:
    return failure_response(error, request.scope.get("caller"))
