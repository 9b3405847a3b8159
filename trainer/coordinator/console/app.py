"""The console's routes. All but the page's own files need the token."""

import mimetypes
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from msgspec import Struct
from starlette.middleware.base import RequestResponseEndpoint

from broker.protocol.messages import MAX_BLOB_BYTES, Count
from broker.support.errors import TillsignError
from edge_agent.release.file import parse_release
from edge_agent.service.callers import bearer
from edge_agent.service.request_checks import HEADERS
from edge_agent.service.wording import PAGE as TILL_PAGE
from edge_agent.signatures.kinds import Modality
from trainer.coordinator import rollout
from trainer.coordinator.activity import KEPT_DAYS
from trainer.coordinator.console.token import Token
from trainer.coordinator.console.viewer import DAYS, Viewer
from trainer.coordinator.ledger import Ledger, open_ledger
from trainer.coordinator.policies import check_group, policies_of, set_policy

PAGE = Path(__file__).with_name("page")
mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers refuse

T = TypeVar("T")
Days = Annotated[int, Query(ge=1, le=KEPT_DAYS)]


class Numbered(Struct, forbid_unknown_fields=True):
    model: Modality
    number: Count


class NewStaging(Struct, forbid_unknown_fields=True):
    model: Modality
    share: float
    hours: float


class NewPolicy(Struct, forbid_unknown_fields=True):
    """It replaces all rates of the group, or with None of the fleet."""

    group: str | None = None
    forgeries_accepted: float | None = None
    strangers_accepted: float | None = None
    genuine_rejected: float | None = None


async def _body(request: Request) -> bytes:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if max(len(data), int(request.headers.get("content-length", 0))) > MAX_BLOB_BYTES:
            raise HTTPException(413, f"the file is over the limit of {MAX_BLOB_BYTES // 2**20} MiB")
    return bytes(data)


Body = Annotated[bytes, Depends(_body)]


def create_app(viewer: Viewer) -> FastAPI:
    token = Token(viewer.state)
    token.issue()
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @app.middleware("http")
    async def check(request: Request, answer: RequestResponseEndpoint) -> Response:
        """A browser sends no such header by itself, so another site cannot act in our name."""
        if request.scope["path"].startswith("/v1/") and not token.admits(bearer(request.headers)):
            response: Response = JSONResponse({"detail": "the token is not valid"}, 401)
        else:
            response = await answer(request)
        response.raw_headers += HEADERS
        return response

    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):
            error = TillsignError("; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))
        return JSONResponse({"detail": str(error)}, 400)

    for kind in (TillsignError, RequestValidationError):
        app.add_exception_handler(kind, refuse)
    app.include_router(_readings(viewer), prefix="/v1")
    app.include_router(_actions(viewer), prefix="/v1")
    app.get("/dom.js")(lambda: FileResponse(TILL_PAGE / "ui" / "dom.js"))
    app.mount("/", StaticFiles(directory=PAGE, html=True))
    return app


def _readings(viewer: Viewer) -> APIRouter:
    api = APIRouter()

    @api.get("/fleet")
    def fleet(days: Days = DAYS) -> Response:
        return _json(viewer.view(days))

    @api.get("/days")
    def days_of(model: Modality, till: str = "", group: str = "", days: Days = DAYS) -> Response:
        tills = [t.name for t in viewer.view().tills if t.name == till or t.group == group]
        with closing(open_ledger(viewer.state, model)) as ledger:
            return _json(ledger.activity.by_day(days, tills))

    return api


def _actions(viewer: Viewer) -> APIRouter:
    api = APIRouter()

    def done(said: str) -> Response:
        viewer.forget()
        return _json({"detail": said})

    @api.post("/publish")
    def publish(data: Body) -> Response:
        release = parse_release(data)
        with closing(open_ledger(viewer.state, modality := release.model.spec.modality)) as ledger:
            return done(f"{release.name} is {modality} release {rollout.publish(ledger, release)}.")

    @api.post("/promote")
    def promote(data: Body) -> Response:
        asked = _parsed(data, Numbered)
        with closing(open_ledger(viewer.state, asked.model)) as ledger:
            return done(f"Release {rollout.promote(ledger, asked.number)} goes to every till.")

    @api.post("/rollback")
    def rollback(data: Body) -> Response:
        asked = _parsed(data, Numbered)
        with closing(open_ledger(viewer.state, asked.model)) as ledger:
            issued = rollout.roll_back(ledger, asked.number)
        return done(f"Release {asked.number} goes to every till as release {issued}.")

    @api.post("/staging")
    def staging(data: Body) -> Response:
        asked = _parsed(data, NewStaging)
        with closing(open_ledger(viewer.state, asked.model)) as ledger:
            rollout.set_canaries(ledger, [], rollout.Staging(asked.share, asked.hours))
        return done(f"New releases go to {'canaries first' if asked.share else 'every till'}.")

    @api.post("/policy")
    def policy(data: Body) -> Response:
        asked = msgspec.structs.asdict(_parsed(data, NewPolicy))
        with closing(Ledger(viewer.state)) as ledger:
            if (group := asked.pop("group")) not in (None, *policies_of(ledger).groups):
                check_group(viewer.admissions, group)
            rates = {name: rate for name, rate in asked.items() if rate is not None}
            set_policy(ledger, group, rates, reset=True)
        return done("The policy is set. Tills that are online take it at once.")

    return api


def _parsed(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise TillsignError(f"the request is malformed: {error}") from error


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
