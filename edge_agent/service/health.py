"""The route that a monitor calls."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from edge_agent.federation.report import fleet_report
from edge_agent.service import lanes
from edge_agent.service.tokens import Rank
from edge_agent.signatures.kinds import Modality
from edge_agent.till.verifier import Verifier


class Health(BaseModel):
    """A degraded till still verifies, but is cut off from its fleet. Only a manager sees why."""

    status: Literal["ok", "degraded"]
    problems: list[str] | None = None


def health_routes(till: Verifier) -> APIRouter:
    api = APIRouter()

    def check() -> list[str]:
        till.check()
        found = {use: fleet_report(till.home, use).get("problem") for use in Modality}
        return [f"{use}: {problem}" for use, problem in found.items() if problem]

    @api.get("/health", openapi_extra={"security": []}, response_model_exclude_none=True)
    async def health(request: Request) -> Health:
        """200 if the store and the model work. It needs no token."""
        if not (problems := await lanes.HEALTH.run(check)):
            return Health(status="ok")
        manager = (caller := request.scope["caller"]) and caller.rank is Rank.MANAGER
        return Health(status="degraded", problems=problems if manager else None)

    return api
