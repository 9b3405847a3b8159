"""The agent's thread that keeps a till level with its group."""

import logging
import queue
import threading
import time
from contextlib import suppress

import msgspec

from broker.protocol.link import QUEUE, Link
from broker.protocol.sharing import CHANNEL, Assembly, Nudge, Page, pieces
from broker.protocol.signing import open_from_coordinator, sign
from broker.protocol.topics import Topics
from broker.protocol.transfer import MAX_PATIENCE
from broker.support.errors import ProtocolError, TillsignError
from edge_agent.federation.membership import Membership
from edge_agent.sharing.exchange import Exchange
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

TICK = 0.2
"""How often it looks for what other processes have written. Payments in a row share a message."""
PATIENCE = 2.0

_ANSWERS: msgspec.msgpack.Decoder[Page | Nudge] = msgspec.msgpack.Decoder(Page | Nudge)


class Sharer:
    """A till that is in no group sends nothing, until the hub nudges it."""

    def __init__(self, till: Verifier, membership: Membership, link: Link, heartbeat: float):
        self._membership, self._link, self._heartbeat = membership, link, heartbeat
        topics, name = Topics(membership.endpoint.fleet), membership.identity.name
        self._out, self._in = topics.from_till(name, CHANNEL), topics.to_till(name, CHANNEL)
        self._till = till
        self._inbox: queue.Queue[bytes] = queue.Queue(QUEUE)
        self._assembly = Assembly()
        self._wanted, self._connection = False, 0
        self._asked_at = 0.0
        self._patience: float | None = None  # while a request is unanswered
        self.trouble: str | None = None
        link.divert(CHANNEL, self._collect)

    def _collect(self, _topic: str, piece: bytes) -> None:
        with suppress(queue.Full):
            self._inbox.put_nowait(piece)

    def run(self, stop: threading.Event) -> None:
        member = self._membership
        exchange = Exchange(self._till, member.root, lambda: member.identity, stop.is_set)
        while not stop.is_set():
            try:
                self._turn(exchange)
            except (TillsignError, OSError) as error:  # a full disk or a busy store may pass
                if str(error) != self.trouble:
                    log.warning("cannot share: %s", error)
                self.trouble = str(error)
                stop.wait(0 if isinstance(error, ProtocolError) else PATIENCE)

    def _turn(self, exchange: Exchange) -> None:
        with suppress(queue.Empty):
            self._take(self._inbox.get(timeout=TICK), exchange)
            while True:
                self._take(self._inbox.get_nowait(), exchange)
        self._wanted |= exchange.work()
        if self._is_due(bool(exchange.group)):
            signed = sign(self._out, exchange.request(), self._membership.identity.key)
            for piece in pieces(signed):
                self._link.publish(self._out, piece)
            self._patience = min(2 * self._patience, MAX_PATIENCE) if self._patience else PATIENCE
            self._wanted, self._asked_at = False, time.monotonic()

    def _take(self, piece: bytes, exchange: Exchange) -> None:
        if not (signed := self._assembly.take(piece)):
            self._asked_at = time.monotonic()  # the answer is on its way
            return
        member = self._membership
        body, _ = open_from_coordinator(self._in, signed, member.root, member.memory.generation)
        try:
            message = _ANSWERS.decode(body)
        except msgspec.DecodeError as error:
            raise ProtocolError(f"a malformed page: {error}") from error
        if isinstance(message, Nudge):
            self._wanted, self._patience = True, self._patience and PATIENCE
        elif exchange.awaits(message):
            self._wanted |= exchange.take(message)
            self._patience = self.trouble = None

    def _is_due(self, in_group: bool) -> bool:
        if (connection := self._link.connection) != self._connection:
            self._connection, self._patience = connection, None
            self._wanted |= in_group
        if self._patience and self._link.backlog:
            self._asked_at = time.monotonic()  # the request is still on its way
        waited = time.monotonic() - self._asked_at
        if self._patience:
            return bool(connection) and waited > self._patience
        return bool(connection) and (self._wanted or (in_group and waited > self._heartbeat))
