"""The topics. A till writes below its own `from`, and reads below its own `to`."""

from dataclasses import dataclass
from enum import StrEnum

VERSION = 1


class Channel(StrEnum):
    STATUS = "status"
    ORDERS = "orders"
    WANT = "want"
    CHUNK = "chunk"


@dataclass(frozen=True)
class Topics:
    fleet: str

    def from_till(self, till: str, channel: str) -> str:
        return f"tillsign/v{VERSION}/{self.fleet}/from/{till}/{channel}"

    def to_till(self, till: str, channel: str) -> str:
        return f"tillsign/v{VERSION}/{self.fleet}/to/{till}/{channel}"


def parse_topic(topic: str) -> tuple[str, str]:
    """The till and the channel."""
    till, channel = topic.split("/")[-2:]
    return till, channel
