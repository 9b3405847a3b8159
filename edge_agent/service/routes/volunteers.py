"""The routes that collect volunteers' signatures."""

from dataclasses import dataclass, replace

from fastapi import APIRouter, Request

from edge_agent.capture import picture
from edge_agent.capture.read import read_signature
from edge_agent.service import lanes
from edge_agent.service.collection import Collection, Counts
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.search import findings_of
from edge_agent.till.drawing import svg
from edge_agent.till.verifier import Verifier


@dataclass
class Kept(Counts):
    capture: str
    """For undoing it."""


@dataclass
class Collected:
    modality: Modality | None
    volunteers: list[Counts]


def _is_crop(kept: ImageSignature) -> bool:
    """Whether its file holds nothing else. Only a TIFF or a PDF can have further pages."""
    return findings_of(kept)[0].bare and kept.format not in ("pdf", "tiff")


def volunteer_routes(till: Verifier, collection: Collection) -> APIRouter:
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
            kept, content = Reading().usable(till, data), data
            if isinstance(kept, ImageSignature) and not _is_crop(kept):
                kept, content = replace(kept, format="png"), picture.encode(kept)
            capture = collection.keep(writer, forged, content, kept)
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
