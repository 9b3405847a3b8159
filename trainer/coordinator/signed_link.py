"""The coordinator's end of the wire: it signs what goes out, and checks what comes in."""

import logging
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from broker.fleet.folder import Folder
from broker.protocol.brokers import Pace
from broker.protocol.credentials import Identity, load_endpoint, load_identity
from broker.protocol.link import Link, Message
from broker.protocol.messages import Status, Want, decode
from broker.protocol.sharing import pieces
from broker.protocol.signing import open_from_till, sign
from broker.protocol.topics import Channel, Topics, parse_topic
from broker.support.errors import ProtocolError
from trainer.coordinator.roster import Roster

log = logging.getLogger(__name__)

T = TypeVar("T")


class SignedLink:
    def __init__(self, folder: Folder, roster: Roster):
        self._folder, self._roster = folder, roster
        self._topics = Topics(load_endpoint(folder.require(folder.credentials)).fleet)
        self.link = Link(folder.credentials, self._topics.from_any_till)
        self.inflow = Pace(self.link.limits)
        """A broker limits what it delivers too, and most of that is chunks that we ask for."""
        self.ignored = 0
        self._signer()

    def receive(self, timeout: float) -> tuple[str, Status | Want | bytes] | None:
        """A till, and its message or chunk."""
        received = self.link.receive(timeout)
        if received is None or not received[1]:
            return None
        topic, payload = received
        till, channel = parse_topic(topic)
        try:
            certificate = self._roster.certificate(till)
            if channel == Channel.CHUNK:
                return till, payload
            body = open_from_till(topic, payload, certificate)
            return till, decode(body, Want) if channel == Channel.WANT else decode(body, Status)
        except ProtocolError as error:
            self._ignore(till, error)
            return None

    def open(self, till: str, channel: str, message: bytes, kind: type[T]) -> T | None:
        """A message from a diverted channel. Any thread may call this, and may send."""
        topic = self._topics.from_till(till, channel)
        try:
            return decode(open_from_till(topic, message, self._roster.on_file(till)), kind)
        except ProtocolError as error:
            self._ignore(till, error)
            return None

    def _ignore(self, till: str, error: ProtocolError) -> None:
        self.ignored += 1
        complain_once(till, str(error))

    def send(self, till: str, channel: Channel, message: Struct) -> None:
        self.link.publish(*self._signed(till, channel, message))

    def send_in_pieces(self, till: str, channel: str, message: Struct) -> None:
        topic, signed = self._signed(till, channel, message)
        for piece in pieces(signed):
            self.link.publish(topic, piece)

    def _signed(self, till: str, channel: str, message: Struct) -> Message:
        topic, signer = self._topics.to_till(till, channel), self._signer()
        return topic, sign(topic, message, signer.key, signer.certificate)

    def send_chunks(self, till: str, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.link.publish(self._topics.to_till(till, Channel.CHUNK), chunk)

    def send_to_all(self, channel: Channel, payload: bytes) -> None:
        self.link.publish(self._topics.to_all(channel), payload)

    def ask(self, till: str, want: Want, size: int) -> None:
        self.inflow.book(size, len(want.chunks))
        self.send(till, Channel.WANT, want)

    def _signer(self) -> Identity:
        """Follows the file, so that `renew` needs no restart."""
        stat = self._folder.require(self._folder.signer).stat()
        return _cached_identity(self._folder.signer, stat.st_ino, stat.st_mtime_ns)


@lru_cache(maxsize=2)
def _cached_identity(path: Path, _inode: int, _modified: int) -> Identity:
    return load_identity(path)


@lru_cache(maxsize=1024)
def complain_once(till: str, cause: str) -> None:
    log.warning("ignored a message from %r: %s", till, cause)
