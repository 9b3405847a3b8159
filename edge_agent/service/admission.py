"""What every request passes before its body is read: origin, token, rate and size."""

import time
from collections import defaultdict

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_agent.service.tokens import Caller, Rank, Tokens
from edge_agent.store.audit import ACTOR

MAX_BODY = {Rank.CHECKOUT: 16 * 2**20, Rank.MANAGER: 64 * 2**20}
RATE = 1000
ANONYMOUS_RATE = 50
CHECKOUT_PATHS = {"/v1/verify", "/v1/session"}
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")

_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    ),
]


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class Admission:
    """`names` are the hosts that it answers to, or None where TLS vouches for the host."""

    def __init__(self, app: ASGIApp, tokens: Tokens, names: set[str] | None, rate: int):
        self._app, self._tokens, self._names, self._rate = app, tokens, names, rate
        self._second = 0
        self._calls: dict[Caller | None, int] = defaultdict(int)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        received, headers = 0, Headers(scope=scope)

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        async def receiving() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        try:
            caller = self._admit(scope, headers)
            limit = MAX_BODY[caller.rank] if caller else 0
            _check_size(int(headers.get("content-length", 0)), limit)
        except HTTPException as error:
            return await refusal(error)(scope, receive, sending)
        scope["caller"] = caller
        ACTOR.set(str(caller))
        return await self._app(scope, receiving, sending)

    def _admit(self, scope: Scope, headers: Headers) -> Caller | None:
        host = headers.get("host", "").lower()
        # A foreign name that resolves to loopback would make a foreign page our own origin.
        if self._names and host.removesuffix(f":{_port(host)}") not in self._names:
            raise HTTPException(403, "call the service by a loopback address")
        if headers.get("origin", own := f"{scope['scheme']}://{host}") != own:
            raise HTTPException(403, "another web origin cannot call this service")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        caller = self._tokens.caller(token.strip()) if scheme.lower() == "bearer" else None
        self._count(caller)
        if scope["path"].startswith("/v1/"):
            if not caller:
                why = "send a valid token, as Authorization: Bearer TOKEN"
                raise HTTPException(401, why, {"www-authenticate": "Bearer"})
            if caller.rank is not Rank.MANAGER and scope["path"] not in CHECKOUT_PATHS:
                raise HTTPException(403, "this needs a manager's token")
        return caller

    def _count(self, caller: Caller | None) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second = second
            self._calls.clear()
        self._calls[caller] += 1
        if self._calls[caller] > (limit := self._rate if caller else ANONYMOUS_RATE):
            # Refusing takes time too, so requests with no token end there.
            headers = {"retry-after": "1"} | ({} if caller else {"connection": "close"})
            raise HTTPException(429, f"over {limit} requests a second", headers)


def _port(host: str) -> str:
    return port if (port := host.rpartition(":")[2]).isdecimal() else ""


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"the body is over the limit of {limit // 2**20} MiB")
