"""The routes that collect volunteers' signatures."""

from dataclasses import dataclass

from fastapi import APIRouter, Request

from edge_agent.capture.read import read_signature
from edge_agent.service import lanes
from edge_agent.service.collection import Collection, Counts
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.signatures.kinds import Modality
from edge_agent.till.drawing import svg


@dataclass
class Kept(Counts):
    capture: str
    """For undoing it."""


@dataclass
class Collected:
    modality: Modality | None
    volunteers: list[Counts]


def volunteer_routes(collection: Collection) -> APIRouter:
    api = APIRouter()

    @api.get("/volunteers")
    def example(writer: str) -> str:
        """The volunteer's latest signature as SVG, for someone else to imitate."""
        return svg(read_signature(collection.latest(writer)))

    @api.post("/volunteers", openapi_extra=CAPTURE, status_code=201)
    async def collect(request: Request, writer: str, forged: bool = False) -> Kept:
        """Keep a signature by the volunteer, or an imitation of theirs. Gives the counts so far."""
        data = await request.body()

        def keep() -> Kept:
            capture = collection.keep(writer, forged, data, Reading().usable(data))
            return Kept(**vars(collection.counts(writer)), capture=capture)

        return await lanes.UPLOADS.run(keep)

    @api.post("/volunteers/undo")
    def undo(writer: str, capture: str) -> Counts:
        """Delete a capture that should not have been kept."""
        collection.undo(writer, capture)
        return collection.counts(writer)

    @api.get("/volunteers/counts")
    def counts() -> Collected:
        """How many signatures and imitations there are of each volunteer."""
        return Collected(collection.modality(), list(map(collection.counts, collection.writers())))

    return api
