"""The routes of the drills, in which staff sign and imitate each other."""

from dataclasses import dataclass

from fastapi import APIRouter, Request

from edge_agent.service import lanes
from edge_agent.service.failures import Code, Refusal
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.signatures.kinds import Modality
from edge_agent.till import drills
from edge_agent.till.drawing import svg
from edge_agent.till.drills import Progress
from edge_agent.till.verifier import Verifier


@dataclass(frozen=True)
class Drilling:
    writers: list[Progress]
    advised: int
    """How many writers a till should have, for each modality that it uses."""


@dataclass(frozen=True)
class Added(Progress):
    capture: int
    """For undoing it."""


def drill_routes(till: Verifier) -> APIRouter:
    api, store = APIRouter(), till.store

    @api.get("/drills")
    def drill_progress() -> Drilling:
        """Who takes part, and what is still needed of each."""
        return Drilling(drills.progress(store), drills.ADVISED_WRITERS)

    @api.post("/drills/join", status_code=201)
    def join_drills(writer: str, modality: Modality = Modality.PEN) -> Progress:
        """Record that a member of staff agrees to take part, under this code."""
        return drills.progress_of(store, drills.join(store, writer, modality))

    @api.post("/drills", openapi_extra=CAPTURE, status_code=201)
    async def drill(
        request: Request, writer: str, modality: Modality = Modality.PEN, by: str | None = None
    ) -> Added:
        """Keep the writer's own signature, or an imitation of it `by` another writer."""
        data = await request.body()

        def keep() -> Added:
            if (signature := Reading().usable(till, data)).kind.modality is not modality:
                raise Refusal(409, Code.WRONG_MODALITY, f"this drill takes {modality} captures")
            (capture,) = drills.add(store, writer, [signature], by)
            progress = drills.progress_of(store, drills.find(store, writer, modality))
            return Added(**vars(progress), capture=capture)

        return await lanes.UPLOADS.run(keep)

    @api.get("/drills/example")
    def drill_example(writer: str, modality: Modality = Modality.PEN) -> str:
        """One of the writer's signatures as SVG, for a colleague to imitate."""
        return svg(drills.example(store, drills.find(store, writer, modality)))

    @api.post("/drills/undo")
    def undo_drill(writer: str, capture: int, modality: Modality = Modality.PEN) -> Progress:
        """Delete a capture that should not have been kept."""
        drills.undo(store, found := drills.find(store, writer, modality), capture)
        return drills.progress_of(store, found)

    @api.post("/drills/withdraw", status_code=204)
    def withdraw_from_drills(writer: str) -> None:
        """Delete all that they wrote, and all imitations of them."""
        drills.withdraw(store, writer)

    return api
