"""What each kind of broker allows on one connection, and keeping to it."""

import math
import threading
import time
from enum import StrEnum
from typing import NamedTuple

from broker.protocol.messages import CHUNK_BYTES, LARGE_CHUNK_BYTES

MESSAGE_BYTES = 60 * 1024
"""Any broker takes a message of this size."""
MARGIN = 0.9
"""The share of a stated rate that is used, since the network bunches messages up."""


class Limits(NamedTuple):
    chunk_bytes: int = CHUNK_BYTES
    in_flight: int = 10
    """Messages that the broker has not yet acknowledged."""
    messages_per_second: float = math.inf
    bytes_per_second: float = math.inf

    @property
    def message_bytes(self) -> int:
        return max(MESSAGE_BYTES, self.chunk_bytes + 1024)


class Broker(StrEnum):
    MOSQUITTO = "mosquitto"
    RABBITMQ = "rabbitmq"
    AWS = "aws"
    AZURE = "azure"
    OTHER = "other"

    @property
    def limits(self) -> Limits:
        return _LIMITS.get(self, Limits())


_LIMITS = {
    Broker.MOSQUITTO: Limits(LARGE_CHUNK_BYTES),
    Broker.RABBITMQ: Limits(LARGE_CHUNK_BYTES),
    Broker.AWS: Limits(messages_per_second=100, bytes_per_second=512_000),
    Broker.AZURE: Limits(in_flight=1),  # it takes 64 KB in flight, which is one chunk
}


class Pace:
    """Spaces out one direction of a connection. Any thread may use it."""

    def __init__(self, limits: Limits):
        self._limits, self._lock, self._free_at = limits, threading.Lock(), 0.0

    @property
    def free(self) -> bool:
        return time.monotonic() >= self._free_at

    def book(self, size: int, messages: int = 1) -> float:
        """Take the next turn for `size` bytes. Returns the seconds until it comes."""
        limits = self._limits
        needed = max(messages / limits.messages_per_second, size / limits.bytes_per_second)
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._free_at)
            self._free_at = turn + needed / MARGIN
        return turn - now
