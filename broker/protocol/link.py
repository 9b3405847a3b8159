"""A connection to the broker that comes back by itself."""

import logging
import queue
import random
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from broker.protocol.brokers import Broker, Pace
from broker.protocol.credentials import load_endpoint, load_identity, tls_context
from broker.protocol.topics import Topics
from broker.support.errors import FleetError

log = logging.getLogger(__name__)

QUEUE = 1024
"""Messages that wait to be sent. More are dropped, and the protocol asks again."""
INBOX_BYTES = 64 * 2**20
"""The same for what has arrived. A hub needs room for a status from every till at once."""
_OVERHEAD = 256  # bytes of memory for a message, beside its payload
FULL_BACKLOG = 32
"""A sender of many chunks waits at this `backlog`. `receive` returns early once there is room."""
KEEPALIVE = 30
ACKNOWLEDGE_SECONDS = 15.0
"""paho never sends a message twice on one connection, so each lost acknowledgement takes up one
of the places in flight for good. After this long without one, the link connects anew."""
FIRST_RETRY, LAST_RETRY = 0.5, 60.0

Message = tuple[str, bytes]


class Link:
    """paho's thread only queues what arrives: an exception or slow work there would kill it.

    `will` gives the last will for a connection's number. Credentials are read anew for each
    connection, so renewed ones need no restart. The broker must grant `subscription`, but
    may refuse `also`.
    """

    def __init__(
        self,
        credentials: Path,
        subscription: str,
        will: Callable[[int], Message] | None = None,
        also: str | None = None,
    ):
        self._credentials, self._will = credentials, will
        self._subscriptions = [(topic, 1) for topic in (subscription, also) if topic]
        endpoint = load_endpoint(credentials)
        self._topics, self.limits = Topics(endpoint.fleet), endpoint.broker.limits
        self.pace = Pace(self.limits)
        self._inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._bytes_in = self._bytes_taken = 0  # each has one writer, so they need no lock
        self._client: mqtt.Client | None = None
        self._closing, self._ended = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="link", daemon=True)
        self._attempts = self._published = self._acknowledged = 0
        self._sent: deque[mqtt.MQTTMessageInfo] = deque()
        self._hung_up = False
        self._publishing = threading.Lock()
        self._diverted: dict[str, Callable[[str, bytes], None]] = {}
        self.connection = 0
        """The number of the connection that is up and subscribed, or 0. Numbers only rise."""
        self.trouble: str | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._ended.set()
        self._thread.join(10)

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Send if connected, after waiting for a turn where the broker limits the rate.

        Only an answer from the other end shows that it arrived.
        """
        if len(payload) > self.limits.message_bytes:  # it would block every message behind it
            raise ValueError(f"a message of {len(payload)} bytes is over the limit")
        if self.connection and (client := self._client):
            if wait := self.pace.book(len(topic) + len(payload)):
                self._closing.wait(wait)
            with self._publishing:
                queued = client.publish(topic, payload, qos=1, retain=retain)
                self._published += queued.rc != mqtt.MQTT_ERR_QUEUE_SIZE
                if queued.rc == mqtt.MQTT_ERR_SUCCESS:
                    self._sent.append(queued)

    def divert(self, channel: str, collect: Callable[[str, bytes], None]) -> None:
        """Pass this channel by `receive`. `collect` runs in paho's thread, and must only queue."""
        self._diverted[channel] = collect

    def reconnect(self) -> None:
        """Hang up and connect anew, which shows whether the broker still admits this identity."""
        self._hung_up = True
        self._ended.set()

    @property
    def has_room(self) -> bool:
        """A sender of many messages waits for this, so that none is dropped."""
        return bool(self.connection) and self.backlog < FULL_BACKLOG and self.pace.free

    @property
    def backlog(self) -> int:
        """Messages that the broker has not yet acknowledged."""
        return self._published - self._acknowledged

    def receive(self, timeout: float) -> Message | None:
        try:
            message = self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None
        self._bytes_taken += _OVERHEAD + len(message[1]) if message else 0
        return message

    @property
    def idle(self) -> bool:
        """Nothing waits to be received."""
        return self._inbox.empty()

    def wake(self) -> None:
        """End a `receive` early."""
        if self.idle:
            self._inbox.put(None)

    def _keep_connected(self) -> None:
        ceiling = FIRST_RETRY
        while not self._closing.is_set():
            began = time.monotonic()
            try:
                self._connect_until_lost()
            except (OSError, ValueError, FleetError) as error:
                self._report(self._explain(error))
            # Retry quickly only after a connection that lasted: two tills with one identity
            # throw each other off the broker, and must slow down.
            if time.monotonic() - began > 2 * ceiling:
                ceiling = FIRST_RETRY
            self._closing.wait(random.uniform(ceiling / 4, ceiling))
            ceiling = min(2 * ceiling, LAST_RETRY)

    def _connect_until_lost(self) -> None:
        endpoint, identity = load_endpoint(self._credentials), load_identity(self._credentials)
        self._attempts += 1
        # RabbitMQ can hold a client to its certificate's whole subject, but not to the name alone.
        id = f"CN={identity.name}" if endpoint.broker is Broker.RABBITMQ else identity.name
        client = mqtt.Client(CallbackAPIVersion.VERSION2, id, reconnect_on_failure=False)
        if endpoint.broker is Broker.AZURE:
            client.username_pw_set(identity.name)
        client.max_inflight_messages_set(self.limits.in_flight)
        client.max_queued_messages_set(QUEUE)
        if endpoint.tls:
            client.tls_set_context(tls_context(self._credentials, endpoint))
        will = self._will(self._attempts) if self._will else None
        if will:
            client.will_set(*will, qos=1, retain=True)
        client.on_socket_open = _send_at_once
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, lambda *_: self._ended.set()
        client.on_publish, self._published, self._acknowledged = self._on_publish, 0, 0
        self._sent, self._hung_up = deque(), False
        self._ended.clear()
        client.connect(endpoint.host, endpoint.port, KEEPALIVE)
        self._client = client
        client.loop_start()
        trouble = self._watch(client)
        self.connection = 0
        if not self._closing.is_set():
            if trouble:
                self._report(self._expiry() or trouble)
        elif will and client.is_connected():  # a clean goodbye does not send the will
            with suppress(RuntimeError, ValueError):
                client.publish(*will, qos=1, retain=True).wait_for_publish(1)
        client.disconnect()
        client.loop_stop()

    def _watch(self, client: mqtt.Client) -> str | None:
        """Wait until the connection is of no more use, and say why. None if we hung up."""
        moved_at = time.monotonic()
        while not (self._closing.is_set() or self._ended.wait(ACKNOWLEDGE_SECONDS / 5)):
            if self.connection and not client.is_connected():
                break  # when `select` fails, paho's thread ends without a callback
            while self._sent and self._sent[0].is_published():
                self._sent.popleft()
                moved_at = time.monotonic()
            if self.connection and not self._sent:
                moved_at = time.monotonic()
            if time.monotonic() - moved_at > ACKNOWLEDGE_SECONDS:
                return "the broker does not acknowledge what is sent"
        if self._hung_up:
            return None
        if self.connection:
            return "the connection was lost"
        return "the broker refused this identity: it may be revoked"

    def _on_connect(
        self, client: mqtt.Client, _data: Any, _flags: Any, reason: Any, _: Any
    ) -> None:
        if reason.is_failure:
            self._ended.set()
        else:
            client.subscribe(self._subscriptions)

    def _on_subscribe(self, _client: Any, _data: Any, _id: int, reasons: Any, _: Any) -> None:
        if reasons[0].is_failure:
            self._ended.set()
            return
        self.connection, self.trouble = self._attempts, None
        log.info("connected to the broker")
        self.wake()

    def _on_publish(self, *_: Any) -> None:
        self._acknowledged += 1
        if self.backlog == FULL_BACKLOG - 1:
            self.wake()

    def _on_message(self, _client: Any, _data: Any, message: mqtt.MQTTMessage) -> None:
        if len(message.payload) <= self.limits.message_bytes:
            with suppress(UnicodeDecodeError):
                topic, payload = self._topics.as_sent(message.topic), bytes(message.payload)
                if collect := self._diverted.get(topic.rpartition("/")[2]):
                    collect(topic, payload)
                elif self._bytes_in - self._bytes_taken < INBOX_BYTES:
                    self._bytes_in += _OVERHEAD + len(payload)
                    self._inbox.put((topic, payload))

    def _explain(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"the broker's certificate is not trusted ({error.verify_message}); "
                f"this machine's clock says {datetime.now(UTC):%Y-%m-%d}"
            )
        return self._expiry() or f"cannot reach the broker: {error}"

    def _expiry(self) -> str | None:
        with suppress(FleetError):
            end = load_identity(self._credentials).certificate.not_valid_after_utc
            if end < datetime.now(UTC):
                return (
                    f"our certificate expired on {end:%Y-%m-%d}, or this machine's clock is wrong"
                )
        return None

    def _report(self, trouble: str) -> None:
        if trouble != self.trouble:
            log.warning("%s; retrying", trouble)
        self.trouble = trouble


def _send_at_once(_client: Any, _data: Any, sock: Any) -> None:
    """Nagle's delay would add 40 ms to every request."""
    with suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
