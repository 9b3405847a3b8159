"""Collect volunteers' signatures and imitations as a plain corpus, for a model of one's own."""

import time
from pathlib import Path

from fastapi import APIRouter, Request

from broker.protocol.credentials import check_name
from broker.support.files import write_atomically
from edge_agent.capture.read import decode_signature, read_signature
from edge_agent.errors import NotEnrolledError
from edge_agent.features.usable import usable
from edge_agent.service import lanes
from edge_agent.service.reading import CAPTURE
from edge_agent.till.drawing import svg


def volunteer_routes(corpus: Path) -> APIRouter:
    api = APIRouter()

    def files(writer: str, role: str) -> list[Path]:
        return sorted((corpus / check_name(writer) / role).glob("[!.]*"))

    def latest(writer: str) -> Path:
        if not (genuine := files(writer, "genuine")):
            raise NotEnrolledError(f"{writer} has not signed yet")
        return genuine[-1]

    @api.get("/volunteers")
    def example(writer: str) -> str:
        """The volunteer's latest signature as SVG, for someone else to imitate."""
        return svg(read_signature(latest(writer)))

    def keep(writer: str, forged: bool, data: bytes) -> dict[str, int]:
        format = usable(decode_signature(data)).format
        if forged:
            latest(writer)  # an imitation needs an original
        folder = corpus / check_name(writer) / ("forged" if forged else "genuine")
        write_atomically(folder / f"{time.time_ns()}.{format}", data, private=True)
        return {role: len(files(writer, role)) for role in ("genuine", "forged")}

    @api.post("/volunteers", openapi_extra=CAPTURE, status_code=201)
    async def collect(request: Request, writer: str, forged: bool = False) -> dict[str, int]:
        """Keep a signature by the volunteer, or an imitation of theirs. Gives the counts so far."""
        data = await request.body()
        return await lanes.UPLOADS.run(lambda: keep(writer, forged, data))

    return api
