"""The agent's work on one model: fetch its releases, and take part in its rounds."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

from broker.protocol.link import Link
from broker.protocol.messages import Assignment, Blob, Problem, Standing, Want
from broker.protocol.transfer import Download, Overheard
from edge_agent.federation.held_model import HeldModel
from edge_agent.federation.installer import Installer
from edge_agent.federation.membership import Membership
from edge_agent.federation.participation import Participation
from edge_agent.federation.remainder import Remainder
from edge_agent.federation.survey import Surveyor
from edge_agent.federation.task import LocalTask
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Modality
from edge_agent.store.outbox import Outbox
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)


class Follower:
    def __init__(
        self,
        verifier: Verifier,
        membership: Membership,
        modality: Modality,
        task: LocalTask,
        device: Device,
        workers: Executor,
        link: Link,
    ):
        self._membership, self._modality = membership, modality
        self._task, self._surveyor = task, Surveyor(verifier.store, modality, device)
        self._workers, self._link = workers, link
        self._installer = Installer(verifier, membership, modality, device)
        self._outbox = Outbox(verifier.store.database, modality)
        self._remainder = Remainder(self._outbox.consenting)
        self._drills = verifier.store.drills
        self._assignment = Assignment()
        self._ready = self._drilled = self._measures = False
        self._embedded_for: str | None = None
        self._part: Participation | None = None
        self._download: Download | None = None
        self._held = HeldModel(workers)

    def standing(self, afresh: bool) -> Standing:
        """Only `afresh` does it look at the store and the release's file."""
        if afresh:
            self._installer.look_again()
            self._ready, self._measures = self._task.ready(), self._surveyor.ready()
            self._drilled = bool(self._drills.counted(self._modality, held_out=False))
        return Standing(
            ready=self._ready,
            drilled=self._drilled,
            measures=self._measures,
            release=self._membership.release(self._modality)[0],
            release_digest=self._installer.digest,
            offer=self._part.offer() if self._part else None,
            problem=self._problem(),
        )

    def obey(self, assignment: Assignment) -> None:
        round, confirmation = assignment.round, assignment.confirmation
        if confirmation and confirmation != self._assignment.confirmation:
            log.info("the coordinator confirms the round: %s", confirmation.outcome)
        self._assignment = assignment
        if self._part and self._part.round != round:
            self.leave_round()
        if self._outbox.round() not in (None, round and round.id):
            self._outbox.clear()
        if round and not self._part:
            name, chunk_bytes = self._membership.identity.name, self._link.limits.chunk_bytes
            self._part = Participation(round, name, self._outbox, self._remainder, chunk_bytes)
        if self._download:
            self._download.hurry()

    def leave_round(self) -> None:
        if self._part:
            self._part.cancel()
        self._part = None

    def take(self, chunk: bytes) -> bool:
        return bool(self._download and self._download.take(chunk))

    def answer(self, want: Want) -> Iterator[bytes]:
        if self._part:
            yield from self._part.answer(want)

    def fetch(self, patience: float, overheard: Overheard) -> Want | None:
        """What to ask the coordinator for. What has come whole is put to use."""
        while blob := self._needed():
            if not self._download or self._download.blob != blob:
                whole_model = self._part and blob == self._part.round.model
                like = self._held.like(blob) if whole_model else None
                self._download = Download(blob, patience, like)
                overheard.hand_to(self._download)
            if not self._download.complete:
                return self._download.want(time.monotonic())
            download, self._download = self._download, None
            self._use(blob, download.result())
        self._download = None
        if self._part and self._part.needs_model:
            model, wake = self._held.model, self._link.wake
            self._part.start(model, self._task, self._surveyor, self._workers, wake)
        return None

    def _use(self, blob: Blob, data: bytes) -> None:
        if (grant := self._assignment.grant) and blob == grant.release:
            if release := self._installer.install(grant, data):
                self._held.set(release.model)
        elif self._part:
            self._held.take(self._part.round, blob, data)

    def due_re_embedding(self) -> Callable[[Callable[[], bool]], None] | None:
        """The work, once for each release."""
        if self._embedded_for == self._installer.digest:
            return None
        self._embedded_for = self._installer.digest
        return self._installer.re_embed

    def _needed(self) -> Blob | None:
        if (grant := self._assignment.grant) and self._installer.needs(grant):
            return grant.release
        part = self._part
        return self._held.lacking(part.round) if part and part.needs_model else None

    def _problem(self) -> Problem | None:
        if (grant := self._assignment.grant) and self._installer.refuses(grant):
            return Problem.RELEASE_REFUSED
        return Problem.TRAINING_FAILED if self._part and self._part.failed else None
