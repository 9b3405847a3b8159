"""The topics. A till writes below its own `from`, and reads below its own `to` and below `all`."""

from dataclasses import dataclass
from enum import StrEnum

VERSION = 1


class Channel(StrEnum):
    STATUS = "status"
    ORDERS = "orders"
    WANT = "want"
    CHUNK = "chunk"
    ROLL_CALL = "roll-call"


@dataclass(frozen=True)
class Topics:
    fleet: str

    @property
    def root(self) -> str:
        return f"tillsign/v{VERSION}/{self.fleet}/"

    def from_till(self, till: str, channel: str) -> str:
        return f"{self.root}from/{till}/{channel}"

    def to_till(self, till: str, channel: str) -> str:
        return f"{self.root}to/{till}/{channel}"

    def to_all(self, channel: str) -> str:
        return f"{self.root}all/{channel}"

    @property
    def from_any_till(self) -> str:
        """Not `+/+`, since a name with a dot has several levels on RabbitMQ."""
        return f"{self.root}from/#"

    def as_sent(self, topic: str) -> str:
        """RabbitMQ delivers the dots in a fleet's or a till's name as slashes."""
        levels = topic[len(self.root) :].split("/")
        if len(levels) < 2 or not topic.replace(".", "/").startswith(self.root.replace(".", "/")):
            return topic
        direction, *name, channel = levels
        return self.root + "/".join([direction, *([".".join(name)] if name else []), channel])


def parse_topic(topic: str) -> tuple[str, str]:
    """The till and the channel."""
    till, channel = topic.split("/")[-2:]
    return till, channel
