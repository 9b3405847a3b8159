"""What every request passes before its body is read: origin, token, rate and size."""

import re
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_agent.errors import TillsignError
from edge_agent.service.callers import Callers, bearer, unknown
from edge_agent.service.failures import Code, Refusal, failure_response
from edge_agent.service.tokens import Caller, Rank
from edge_agent.service.wording import PAGE
from edge_agent.store.audit import ACTOR

MAX_BODY = dict.fromkeys(Rank, 16 * 2**20) | {Rank.MANAGER: 64 * 2**20}
RATE = 1000
ANONYMOUS_RATE = 50
PAGE_RATE = 300
"""For the page's own files. One load takes about 30, and one refusal leaves the page blank."""
_PAGE_PATHS = {"/", *(f"/{path.relative_to(PAGE).as_posix()}" for path in PAGE.rglob("*.*"))}
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")

# Who may call /metrics, and each path under /v1/, least role first. Any other path is a manager's.
_CHECKOUTS = Rank.CHECKOUT, Rank.REVIEWER, Rank.MANAGER
_ANYONE = Rank.SCREEN, *_CHECKOUTS
_CALLERS: dict[str, tuple[Rank, ...]] = {
    "/metrics": (Rank.MONITOR, *_CHECKOUTS),
    **dict.fromkeys(("session", "staff", "staff/sign-in", "staff/sign-out"), _ANYONE),
    **dict.fromkeys(("screen", "screen/sign", "screen/decline"), (Rank.SCREEN,)),
    **dict.fromkeys(("verify", "enrolled", "preview", "payments", "payments/cancel"), _CHECKOUTS),
    **dict.fromkeys(("reviews", "review", "reviews/answer"), (Rank.REVIEWER, Rank.MANAGER)),
}

HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    ),
]


class RequestChecks:
    """`names` are the hosts that it answers to, or None where TLS vouches for the host."""

    def __init__(
        self,
        app: ASGIApp,
        callers: Callers,
        names: set[str] | None,
        origins: Collection[str],
        rate: int,
    ):
        self._app, self._callers, self._rate = app, callers, rate
        self._names, self._origins = names, origins
        self._second = 0
        self._calls: dict[Caller | str, int] = defaultdict(int)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        received, headers = 0, Headers(scope=scope)

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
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
        except (Refusal, TillsignError) as error:
            return await failure_response(error, scope.get("caller"))(scope, receive, sending)
        ACTOR.set(str(caller))
        return await self._app(scope, receiving, sending)

    def _admit(self, scope: Scope, headers: Headers) -> Caller | None:
        host = headers.get("host", "").lower()
        # A foreign name that resolves to loopback would make a foreign page our own origin.
        if self._names and host.removesuffix(f":{_port(host)}") not in self._names:
            raise Refusal(403, Code.FOREIGN_ORIGIN, "call the service by a loopback address")
        origin = headers.get("origin", own := f"{scope['scheme']}://{host}")
        if origin != own and origin not in self._origins:
            raise Refusal(403, Code.FOREIGN_ORIGIN, "another web origin cannot call this service")
        scope["caller"] = caller = self._callers.find(token := bearer(headers))
        if caller:
            self._count(caller, self._rate)
        elif scope["path"] in _PAGE_PATHS:
            self._count("page", PAGE_RATE)
        else:
            self._count("anonymous", ANONYMOUS_RATE)
        if scope["path"].startswith(("/v1/", "/metrics")):
            if not caller:
                raise unknown(token)
            ranks = _CALLERS.get(scope["path"].removeprefix("/v1/"), (Rank.MANAGER,))
            if caller.rank not in ranks:
                why = f"this needs a {ranks[0]}'s token"
                raise Refusal(403, Code.NEEDS_ROLE, why, role=ranks[0])
        return caller

    def _count(self, asker: Caller | str, limit: int) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second = second
            self._calls.clear()
        self._calls[asker] += 1
        if self._calls[asker] > limit:
            why = f"over {limit} requests a second"
            raise Refusal(429, Code.TOO_MANY_REQUESTS, why, retry_after=1)


def origin_of(url: str) -> str:
    """As a browser writes it in its Origin header."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        bare = url.lower().removesuffix("/") == f"{parts.scheme}://{parts.netloc}".lower()
        plain = re.fullmatch(r"[\w.:-]+", host) and "@" not in url
        if bare and plain and (usual := {"http": 80, "https": 443}.get(parts.scheme)):
            port = "" if parts.port in (None, usual) else f":{parts.port}"
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"
    raise TillsignError(
        f"{url!r} is not a web origin, such as https://checkout.example:8443: "
        "it has no path and no wildcard"
    )


def _port(host: str) -> str:
    return port if (port := host.rpartition(":")[2]).isdecimal() else ""


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(413, Code.TOO_LARGE, f"the body is over the limit of {limit // 2**20} MiB")
