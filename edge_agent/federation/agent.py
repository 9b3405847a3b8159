"""The agent's loop: report how things stand, and work towards the coordinator's orders."""

import logging
import os
import random
import secrets
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from broker.protocol.credentials import serial_of
from broker.protocol.link import Link, Message
from broker.protocol.messages import WILL, Blob, Grant, Orders, Problem, Status, Want, decode
from broker.protocol.signing import open_from_coordinator, sign
from broker.protocol.topics import Channel, Topics, parse_topic
from broker.protocol.transfer import Download, Upload
from broker.support.errors import ProtocolError, TillsignError
from broker.support.files import exclusive
from edge_agent.federation.installer import Installer
from edge_agent.federation.membership import Membership
from edge_agent.federation.participation import Participation
from edge_agent.federation.remainder import Remainder
from edge_agent.federation.report import ProblemFile
from edge_agent.federation.sharer import Sharer
from edge_agent.federation.task import LocalTask
from edge_agent.release.runtime import Device
from edge_agent.sharing.preparing import Preparer
from edge_agent.signatures.kinds import Modality
from edge_agent.store.outbox import Outbox
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)

HEARTBEAT = 30.0
PATIENCE = 2.0
TICK = 0.25
ANSWER_SECONDS = 5.0
"""The coordinator answers every status. It is missed after one more heartbeat, and this long."""

UNANSWERED = "the coordinator does not answer: it may be stopped, or this till may be revoked"
PROBLEMS = {
    Problem.RELEASE_REFUSED: "the fleet's release was refused, and the present model is kept",
    Problem.TRAINING_FAILED: "training failed in this round; the agent's log says why",
}


class Agent:
    """Verification never waits for it: they share only the store and the release's file."""

    def __init__(
        self,
        verifier: Verifier,
        task: LocalTask,
        device: Device = Device.AUTO,
        heartbeat: float = HEARTBEAT,
        modality: Modality = Modality.PEN,
    ):
        self._membership = Membership(verifier.home, modality)
        self._name, self._task = self._membership.identity.name, task
        self._topics = Topics(self._membership.endpoint.fleet)
        self._installer = Installer(verifier, self._membership, device)
        self._outbox = Outbox(verifier.store.database, modality)
        self._remainder = Remainder(self._outbox.consenting)
        self._link = Link(self._membership.path, self._topics.to_till(self._name, "+"), self._will)
        self._sharer = Sharer(verifier, self._membership, self._link, heartbeat)
        self._preparer = Preparer(verifier)
        # One thread trains and one re-embeds, so that neither holds up the other or the loop.
        self._workers = ThreadPoolExecutor(2, initializer=_give_way)
        self._re_embedding: Future[None] | None = None
        self._embedded_for: str | None = None
        self._status = Status(secrets.token_hex(8), 0, 0, heartbeat=heartbeat, shares=True)
        self._report_at = 0.0
        self._orders: Orders | None = None
        self._part: Participation | None = None
        self._download: Download | None = None
        # A round's model has the last one's graphs, and after a release its weights too.
        self._last_model: tuple[Blob, bytes] | None = None
        self._last_complaint = ""
        self._problem_file = ProblemFile(self._membership)
        self._waited: float | None = None  # seconds connected, with a status unanswered
        self._unanswered = False

    def run(self, stop: threading.Event) -> None:
        lock = exclusive(self._membership.path.with_name("lock"), "agent")
        with lock, self._link, self._workers, ThreadPoolExecutor(1) as thread:
            sharing = thread.submit(self._sharer.run, stop)
            try:
                while not (stop.is_set() or sharing.done()):
                    self._turn(stop)
            finally:
                stop.set()
                self._problem_file.remove()
                if self._part:
                    self._part.cancel()
        sharing.result()

    def _turn(self, stop: threading.Event) -> None:
        try:
            if message := self._receive():
                self._handle(*message)
            self._fetch()
            self._re_embed(stop)
            self._report()
        except ProtocolError as error:
            self._complain(f"ignored a message: {error}")
        except (TillsignError, OSError) as error:  # a full disk or a busy store may pass
            self._complain(f"{error}; retrying")
            self._problem_file.write("the agent has met an error; its log says which")
            stop.wait(PATIENCE)
            return
        self._problem_file.write(self._trouble())

    def _receive(self) -> Message | None:
        """A broker tells a revoked till nothing while it stays connected, so a long silence is
        followed by one new connection, which the broker then refuses."""
        began = time.monotonic()
        message = self._link.receive(min(TICK, self._status.heartbeat))
        if self._waited is not None and self._link.connection and not self._unanswered:
            self._waited += time.monotonic() - began
            if not message and self._waited > self._status.heartbeat + ANSWER_SECONDS:
                log.warning(UNANSWERED)
                self._unanswered = True
                self._link.reconnect()
        return message

    def _handle(self, topic: str, payload: bytes) -> None:
        _, channel = parse_topic(topic)
        if channel == Channel.CHUNK:
            if self._download:
                self._download.take(payload)
            return
        membership = self._membership
        body, generation = open_from_coordinator(
            topic, payload, membership.root, membership.memory.generation
        )
        membership.remember(generation=generation)
        if channel == Channel.ORDERS:
            self._obey(decode(body, Orders))
        elif channel == Channel.WANT and self._part:
            for chunk in self._part.answer(decode(body, Want)):
                self._link.publish(self._topics.from_till(self._name, Channel.CHUNK), chunk)

    def _obey(self, orders: Orders) -> None:
        previous = self._orders
        if orders.instance != self._status.instance or (previous and orders.rank <= previous.rank):
            return
        if self._unanswered:
            log.info("the coordinator answers again")
        self._orders, self._waited, self._unanswered = orders, None, False
        if orders.confirmation and not (previous and previous.confirmation == orders.confirmation):
            log.info("the coordinator confirms the round: %s", orders.confirmation.outcome)
        if self._part and self._part.round != orders.round:
            self._part.cancel()
            self._part = None
        if self._outbox.round() not in (None, orders.round and orders.round.id):
            self._outbox.clear()
        if orders.round and not self._part:
            self._part = Participation(orders.round, self._name, self._outbox, self._remainder)
        if self._download:
            self._download.hurry()
        if orders.certificate:
            self._membership.adopt(orders.certificate)

    @property
    def _grant(self) -> Grant | None:
        return self._orders.grant if self._orders else None

    def _needed(self) -> Blob | None:
        if self._grant and self._installer.needs(self._grant):
            return self._grant.release
        return self._part.round.model if self._part and self._part.needs_model else None

    def _fetch(self) -> None:
        blob = self._needed()
        if blob is None:
            self._download = None
            return
        if not self._download or self._download.blob != blob:
            patience = min(PATIENCE, self._status.heartbeat)
            self._download = Download(blob, patience, like=self._last_model)
        if self._download.complete:
            download, self._download = self._download, None
            data = download.result()
            if self._grant and blob == self._grant.release:
                if release := self._installer.install(self._grant, data):
                    model = Upload(release.model.to_bytes())
                    self._last_model = model.blob, model.data
            elif self._part:
                self._last_model = blob, data
                self._part.start(data, self._task, self._workers, self._link.wake)
            self._link.wake()
        elif want := self._download.want(time.monotonic()):
            self._link.publish(*self._signed(Channel.WANT, want))

    def _re_embed(self, stop: threading.Event) -> None:
        if self._re_embedding and self._re_embedding.done():
            finished, self._re_embedding = self._re_embedding, None
            finished.result()
        if not self._re_embedding and self._embedded_for != self._installer.digest:
            self._embedded_for = self._installer.digest
            self._re_embedding = self._workers.submit(self._installer.re_embed, stop.is_set)
        if not self._re_embedding and self._preparer.is_due():
            self._re_embedding = self._workers.submit(self._preparer.run, stop.is_set)

    def _report(self) -> None:
        due = time.monotonic() >= self._report_at
        if due:
            self._installer.look_again()
            self._membership.look_again()
        status = replace(
            self._status,
            connection=self._link.connection,
            ready=self._task.ready() if due else self._status.ready,
            release=self._membership.memory.release,
            release_digest=self._installer.digest,
            certificate=serial_of(self._membership.identity.certificate),
            offer=self._part.offer() if self._part else None,
            problem=self._problem(),
        )
        if due or status != self._status:
            self._status = replace(status, sequence=status.sequence + 1)
            self._report_at = time.monotonic() + status.heartbeat * random.uniform(0.8, 1)
            self._link.publish(*self._signed(Channel.STATUS, self._status), retain=True)
            self._waited = self._waited or 0.0

    def _trouble(self) -> str | None:
        """For the till's operator. The coordinator gets only the fixed words of `_problem`."""
        if self._link.trouble or self._unanswered:
            return self._link.trouble or UNANSWERED
        return PROBLEMS[self._status.problem] if self._status.problem else self._sharer.trouble

    def _problem(self) -> Problem | None:
        if self._grant and self._installer.refuses(self._grant):
            return Problem.RELEASE_REFUSED
        return Problem.TRAINING_FAILED if self._part and self._part.failed else None

    def _will(self, connection: int) -> Message:
        status = replace(self._status, connection=connection, sequence=WILL, offer=None)
        return self._signed(Channel.STATUS, status)

    def _signed(self, channel: Channel, message: Struct) -> Message:
        topic = self._topics.from_till(self._name, channel)
        return topic, sign(topic, message, self._membership.identity.key)

    def _complain(self, complaint: str) -> None:
        if complaint != self._last_complaint:
            log.warning("%s", complaint)
        self._last_complaint = complaint


def _give_way() -> None:
    """On Linux this is for the calling thread alone, and those that it starts. Sharing keeps its
    priority, since payments wait while it writes to the store."""
    if hasattr(os, "nice"):
        os.nice(19)
