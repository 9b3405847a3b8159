"""Keep a request waiting until something has happened, with no thread of its own."""

import time
from collections.abc import Callable
from typing import Annotated, TypeVar

import anyio
from fastapi import Query, Request

from edge_agent.service import lanes
from edge_agent.service.callers import Callers, bearer, unknown
from edge_agent.service.connections import LIMIT, Ends, own_listener
from edge_agent.service.failures import Code, Refusal

T = TypeVar("T")

MAX_WAIT = 25  # seconds: under the 30 after which many clients and proxies give up
LOOK_SECONDS = 0.2
MOST = LIMIT // 4
"""At once. Each is a request that is being worked on, and payments need the rest of those."""

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT, description="The most seconds to wait.")]


class LongPolls:
    """They look at the store, since another worker or process may make the change."""

    def __init__(self, callers: Callers):
        self._callers, self._waiting = callers, 0

    async def until(
        self, request: Request, seconds: float, look: Callable[[], T], ready: Callable[[T], bool]
    ) -> T:
        """What `look` gives once it is `ready`, the time is up, or the service stops."""
        end, token = time.monotonic() + seconds, bearer(request.headers)
        if ready(found := await lanes.LONG_POLLS.run(look)) or not seconds:
            return found
        if self._waiting >= MOST:
            raise Refusal(503, Code.BUSY, f"over {MOST} requests wait at once", retry_after=1)
        # Reading from the request to see if its client has gone would make it look stalled.
        ends = Ends(request.scope["client"], request.scope["server"])
        self._waiting += 1
        try:
            while not ready(found) and time.monotonic() < end and own_listener().serves(ends):
                await anyio.sleep(LOOK_SECONDS)
                if not self._callers.find(token):
                    raise unknown(token)
                found = await lanes.LONG_POLLS.run(look)
        finally:
            self._waiting -= 1
        return found
