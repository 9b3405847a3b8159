"""The coordinator's end of the wire: it signs what goes out, and checks what comes in."""

import logging
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from broker.fleet.folder import Folder
from broker.protocol.credentials import Identity, load_endpoint, load_identity
from broker.protocol.link import Link
from broker.protocol.messages import Status, Want, decode
from broker.protocol.signing import open_from_device, sign
from broker.protocol.topics import Channel, Topics, parse_topic
from broker.support.errors import ProtocolError
from trainer.coordinator.devices import Devices

log = logging.getLogger(__name__)


class Switchboard:
    def __init__(self, folder: Folder, devices: Devices):
        self._folder, self._devices = folder, devices
        self._topics = Topics(load_endpoint(folder.require(folder.credentials)).fleet)
        self.link = Link(folder.credentials, self._topics.from_device("+", "+"))
        self.ignored = 0
        self._signer()

    def receive(self, timeout: float) -> tuple[str, Status | Want | bytes] | None:
        """A device, and its message or chunk."""
        received = self.link.receive(timeout)
        if received is None or not received[1]:
            return None
        topic, payload = received
        device, channel = parse_topic(topic)
        try:
            certificate = self._devices.certificate(device)
            if channel == Channel.CHUNK:
                return device, payload
            body = open_from_device(topic, payload, certificate)
            return device, decode(body, Want) if channel == Channel.WANT else decode(body, Status)
        except ProtocolError as error:
            self.ignored += 1
            _complain_once(device, str(error))
            return None

    def send(self, device: str, channel: Channel, message: Struct) -> None:
        topic, signer = self._topics.to_device(device, channel), self._signer()
        self.link.publish(topic, sign(topic, message, signer.key, signer.certificate))

    def send_chunks(self, device: str, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.link.publish(self._topics.to_device(device, Channel.CHUNK), chunk)

    def _signer(self) -> Identity:
        """Follows the file, so that `renew` needs no restart."""
        stat = self._folder.require(self._folder.signer).stat()
        return _cached_identity(self._folder.signer, stat.st_ino, stat.st_mtime_ns)


@lru_cache(maxsize=2)
def _cached_identity(path: Path, _inode: int, _modified: int) -> Identity:
    return load_identity(path)


@lru_cache(maxsize=1024)
def _complain_once(device: str, cause: str) -> None:
    log.warning("ignored a message from %r: %s", device, cause)
