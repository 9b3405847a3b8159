"""The routes that a monitor calls."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from edge_agent.federation.report import fleet_report
from edge_agent.release.runtime import gpu
from edge_agent.service import lanes
from edge_agent.service.metrics import TillMetrics
from edge_agent.service.tokens import Rank
from edge_agent.sharing.report import group_report
from edge_agent.signatures.kinds import Modality
from edge_agent.till.verifier import Verifier


class Health(BaseModel):
    """A degraded till still verifies, but needs attention. Only a manager sees why."""

    status: Literal["ok", "degraded"]
    problems: list[str] | None = None


def health_routes(till: Verifier) -> APIRouter:
    api = APIRouter()

    def check() -> list[str]:
        till.check()
        reports = {str(use): fleet_report(till.home, use) for use in Modality}
        reports["group"] = group_report(till.store) or {}
        reports["device"] = {"problem": gpu.fault}
        return [f"{of}: {r['problem']}" for of, r in reports.items() if r.get("problem")]

    @api.get("/health", openapi_extra={"security": []}, response_model_exclude_none=True)
    async def health(request: Request) -> Health:
        """200 if the store and the model work. It needs no token."""
        if not (problems := await lanes.HEALTH.run(check)):
            return Health(status="ok")
        manager = (caller := request.scope["caller"]) and caller.rank is Rank.MANAGER
        return Health(status="degraded", problems=problems if manager else None)

    @api.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Counts of verdicts and answers, and the policy in force, in Prometheus's text format."""
        text = await lanes.HEALTH.run(lambda: generate_latest(TillMetrics(till, len(check()))))
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return api
