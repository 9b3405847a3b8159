"""The agent's loop: report how things stand, and work towards the coordinator's orders."""

import logging
import os
import random
import secrets
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version

from msgspec import Struct
from msgspec.structs import asdict, replace

from broker.protocol.credentials import serial_of
from broker.protocol.link import Link, Message
from broker.protocol.messages import (
    REVISION,
    WILL,
    Assignment,
    Orders,
    Problem,
    Status,
    Want,
    decode,
)
from broker.protocol.operations import FleetPolicy
from broker.protocol.signing import open_from_coordinator, sign
from broker.protocol.topics import Channel, Topics, parse_topic
from broker.protocol.transfer import Overheard, digest_of
from broker.support.errors import ProtocolError, TillsignError
from broker.support.files import exclusive
from edge_agent.federation.follower import Follower
from edge_agent.federation.membership import Membership
from edge_agent.federation.report import ProblemFile
from edge_agent.federation.sharer import Sharer
from edge_agent.federation.task import LocalTask
from edge_agent.release.runtime import Device
from edge_agent.sharing.preparing import Preparer
from edge_agent.signatures.kinds import Modality
from edge_agent.store.counts import count_open_reviews, counts_of
from edge_agent.till.fleet_policy import adopt, policy_path
from edge_agent.till.verifier import Verifier

if sys.platform == "win32":
    from broker.support.windows import lower_thread_priority

log = logging.getLogger(__name__)

HEARTBEAT = 30.0
PATIENCE = 2.0
TICK = 0.25
ROLL_CALL_SECONDS = 1.0
"""A roll call is not signed, so it gets a status no more often than this."""
ANSWER_SECONDS = 5.0
"""The coordinator answers every status. It is missed after one more heartbeat, and this long."""

UNANSWERED = "the coordinator does not answer: it may be stopped, or this till may be revoked"
PROBLEMS = {
    Problem.RELEASE_REFUSED: "the fleet's release was refused, and the present model is kept",
    Problem.TRAINING_FAILED: "training failed in this round; the agent's log says why",
}


class Agent:
    """Verification never waits for it: they share only the store and the release's file.

    `task` trains the fleet's first model, which is of `modality`. With a `second` task, the till
    takes the other modality's model from this fleet too.
    """

    def __init__(
        self,
        verifier: Verifier,
        task: LocalTask,
        device: Device = Device.AUTO,
        heartbeat: float = HEARTBEAT,
        modality: Modality = Modality.PEN,
        second: LocalTask | None = None,
    ):
        self._membership = Membership(verifier.home, modality)
        self._name = self._membership.identity.name
        self._topics = Topics(self._membership.endpoint.fleet)
        own, shared = self._topics.to_till(self._name, "+"), self._topics.to_all("+")
        self._link = Link(self._membership.path, own, self._will, also=shared)
        self._overheard = Overheard()
        self._sharer = Sharer(verifier, self._membership, self._link, heartbeat)
        self._preparer = Preparer(verifier)
        # One thread trains and one re-embeds, so that neither holds up the other or the loop.
        self._workers = ThreadPoolExecutor(2, initializer=_give_way)
        self._preparing: Future[None] | None = None
        modalities = sorted(Modality, key=lambda each: each is not modality)
        self._followers = [
            Follower(verifier, self._membership, each, its, device, self._workers, self._link)
            for each, its in zip(modalities, (task, second), strict=True)
            if its
        ]
        self._status = Status(
            secrets.token_hex(8),
            0,
            0,
            heartbeat=heartbeat,
            revision=REVISION,
            version=version("tillsign"),
        )
        self._home, self._database = verifier.home, verifier.store.database
        self._modalities = modalities[: len(self._followers)]
        self._policy = 0  # until the first orders
        self._report_at = self._reported_at = 0.0
        self._orders: Orders | None = None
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
                for follower in self._followers:
                    follower.leave_round()
        sharing.result()

    def _turn(self, stop: threading.Event) -> None:
        try:
            if message := self._receive():
                self._handle(*message)
            for follower in self._followers:
                if want := follower.fetch(min(PATIENCE, self._status.heartbeat), self._overheard):
                    self._link.publish(*self._signed(Channel.WANT, want))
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
        message = self._link.receive(min(TICK, max(self._report_at - began, 0)))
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
            taken = [follower.take(payload) for follower in self._followers]
            if not any(taken) and topic == self._topics.to_all(channel):
                self._overheard.keep(payload)
            return
        if channel == Channel.ROLL_CALL:
            self._report_at = min(self._report_at, self._reported_at + ROLL_CALL_SECONDS)
            return
        membership = self._membership
        body, generation = open_from_coordinator(
            topic, payload, membership.root, membership.memory.generation
        )
        membership.remember(generation=generation)
        if channel == Channel.ORDERS:
            self._obey(decode(body, Orders))
        elif channel == Channel.WANT:
            want = decode(body, Want)
            for chunk in (c for follower in self._followers for c in follower.answer(want)):
                self._link.publish(self._topics.from_till(self._name, Channel.CHUNK), chunk)

    def _obey(self, orders: Orders) -> None:
        previous = self._orders
        if orders.instance != self._status.instance or (previous and orders.rank <= previous.rank):
            return
        if self._unanswered:
            log.info("the coordinator answers again")
        self._orders, self._waited, self._unanswered = orders, None, False
        self._policy = self._adopt(orders.policy)
        assignments = orders, orders.second or Assignment()
        for follower, assignment in zip(self._followers, assignments, strict=False):
            follower.obey(assignment)
        if orders.certificate:
            self._membership.adopt(orders.certificate)

    def _adopt(self, policy: FleetPolicy | None) -> int:
        fleet = digest_of(self._membership.endpoint.authority.encode())
        return min(adopt(policy_path(self._home, m), fleet, policy) for m in self._modalities)

    def _re_embed(self, stop: threading.Event) -> None:
        if self._preparing and self._preparing.done():
            finished, self._preparing = self._preparing, None
            finished.result()
        for follower in self._followers:
            if not self._preparing and (work := follower.due_re_embedding()):
                self._preparing = self._workers.submit(work, stop.is_set)
        if not self._preparing and self._preparer.is_due():
            self._preparing = self._workers.submit(self._preparer.run, stop.is_set)

    def _report(self) -> None:
        due = time.monotonic() >= self._report_at
        if due:
            self._membership.look_again()
        first, *second = (follower.standing(afresh=due) for follower in self._followers)
        status = replace(
            self._status,
            **asdict(first),
            second=second[0] if second else None,
            connection=self._link.connection,
            policy=self._policy,
            certificate=serial_of(self._membership.identity.certificate),
        )
        if due or status != self._status:
            counted = self._counted(replace(status, sequence=status.sequence + 1))
            self._status = replace(status, sequence=status.sequence + 1)
            self._reported_at = time.monotonic()
            self._report_at = self._reported_at + status.heartbeat * random.uniform(0.8, 1)
            self._link.publish(*self._signed(Channel.STATUS, counted), retain=True)
            self._waited = self._waited or 0.0

    def _counted(self, status: Status) -> Status:
        """Counts only ride along, so that no payment causes a message."""
        first, *second = (counts_of(self._database, modality) for modality in self._modalities)
        return replace(
            status,
            counts=first,
            second=status.second and replace(status.second, counts=second[0]),
            open_reviews=count_open_reviews(self._database),
        )

    def _trouble(self) -> str | None:
        """For the till's operator. The coordinator gets only the fixed words of `Problem`."""
        if self._link.trouble or self._unanswered:
            return self._link.trouble or UNANSWERED
        problem = self._status.any_problem
        return PROBLEMS[problem] if problem else self._sharer.trouble

    def _will(self, connection: int) -> Message:
        status = replace(
            self._status, connection=connection, sequence=WILL, offer=None, second=None
        )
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
    if sys.platform == "win32":
        lower_thread_priority()
    else:
        os.nice(19)
