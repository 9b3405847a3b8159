"""Threads for each kind of work, so that none runs on the event loop or queues behind another.

FastAPI's own threads serve the page and the managers' other routes.
"""

from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread

from edge_agent.capture.read import is_quick

T = TypeVar("T")

USUAL_PEN_BYTES = 256 * 1024


class Lane:
    def __init__(self, threads: int):
        self._limiter = anyio.CapacityLimiter(threads)

    async def run(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work, limiter=self._limiter)


HEALTH = Lane(1)
PAYMENTS = Lane(2)
# Few threads, because a large picture takes much memory.
SLOW_PAYMENTS = Lane(2)
UPLOADS = Lane(2)
LONG_POLLS = Lane(1)
SIGN_INS = Lane(1)


def for_payment(capture: bytes) -> Lane:
    quick = len(capture) <= USUAL_PEN_BYTES and is_quick(capture)
    return PAYMENTS if quick else SLOW_PAYMENTS
