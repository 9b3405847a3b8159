"""The routes that enrol, and that say which reference is at fault."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Form, Header, Query, Request, UploadFile

from edge_agent.errors import ConflictError, EnrolmentError
from edge_agent.guards.references import CopiedError, TwoWritersError, check_count
from edge_agent.service import lanes
from edge_agent.service.failures import Code, Refusal
from edge_agent.service.reading import CAPTURE, Reading
from edge_agent.service.routes.customers import Listed, listed
from edge_agent.signatures.signature import Signature
from edge_agent.till.history import is_enrolled_with
from edge_agent.till.verifier import Verifier


class Enrolling(Reading):
    customer: str
    consent: str
    files: list[UploadFile]
    allow_training: bool | None = None
    replace: bool = False
    add: bool = False

    def references(self, till: Verifier) -> list[Signature]:
        found = []
        for at, file in enumerate(self.files):
            try:
                found.append(self.usable(till, file.file.read(), file.filename or ""))
            except Refusal as refusal:
                refusal.failure.again = [at]
                raise
        return found


def _refusal(error: EnrolmentError, references: Sequence[Signature]) -> Refusal:
    why, again = str(error), error.culprits
    if isinstance(error, ConflictError):
        return Refusal(409, Code.ALREADY_ENROLLED, why)
    if isinstance(error, TwoWritersError):
        return Refusal(422, Code.TWO_WRITERS, why)
    if isinstance(error, CopiedError):
        originals = [error.copied[at] for at in sorted(error.copied)]
        return Refusal(422, Code.COPIED_REFERENCE, why, again=again, copy_of=originals)
    if again:
        code = Code.ODD_REFERENCE if len(again) < len(references) else Code.REFERENCES_DISAGREE
        return Refusal(422, code, why, again=again)
    first = references[0].kind.modality
    if unlike := [at for at, one in enumerate(references) if one.kind.modality is not first]:
        return Refusal(422, Code.MIXED_MODALITIES, why, again=unlike)
    return Refusal(422, Code.BAD_REQUEST, why)


def enrolment_routes(till: Verifier) -> APIRouter:
    api = APIRouter()

    @api.post("/enrol", status_code=201)
    async def enrol(
        asked: Annotated[Enrolling, Form(media_type="multipart/form-data")],
        key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
    ) -> Listed:
        """Store 1 to 12 references. `consent` says how the customer agreed to verification.

        With any key, a retry whose references are on file succeeds again.
        """
        check_count(len(asked.files))

        def work() -> Listed:
            references = asked.references(till)
            try:
                till.enrol(
                    asked.customer,
                    references,
                    replace=asked.replace,
                    add=asked.add,
                    allow_training=asked.allow_training,
                    consent=asked.consent,
                )
            except EnrolmentError as error:
                retry = key and isinstance(error, ConflictError)
                if not (retry and is_enrolled_with(till.store, asked.customer, references)):
                    raise _refusal(error, references) from error
            return listed(till.store.customers.find(asked.customer, references[0].kind.modality))

        return await lanes.UPLOADS.run(work)

    @api.post("/check", openapi_extra=CAPTURE, status_code=204)
    async def check(request: Request, reading: Annotated[Reading, Query()]) -> None:
        """Refuse a capture that could not be a reference. Nothing is stored."""
        data = await request.body()
        await lanes.UPLOADS.run(lambda: reading.usable(till, data))

    return api
