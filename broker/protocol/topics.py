"""The topics. A device writes below its own `from`, and reads below its own `to`."""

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

    def from_device(self, device: str, channel: str) -> str:
        return f"tillsign/v{VERSION}/{self.fleet}/from/{device}/{channel}"

    def to_device(self, device: str, channel: str) -> str:
        return f"tillsign/v{VERSION}/{self.fleet}/to/{device}/{channel}"


def parse_topic(topic: str) -> tuple[str, str]:
    """The device and the channel."""
    device, channel = topic.split("/")[-2:]
    return device, channel
