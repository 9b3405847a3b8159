"""A till's part in a round: train or measure once, and offer the answer until it is confirmed."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future

from msgspec import Struct

from broker.protocol.messages import Offer, Round, Want
from broker.protocol.transfer import Upload
from broker.protocol.updates import seal_answer
from edge_agent.federation.remainder import Remainder
from edge_agent.federation.survey import Surveyor
from edge_agent.federation.task import LocalTask
from edge_agent.release.spec import Model
from edge_agent.store.outbox import Outbox

log = logging.getLogger(__name__)


class Participation:
    def __init__(
        self, round: Round, till: str, outbox: Outbox, remainder: Remainder, chunk_bytes: int
    ):
        self.round, self._device, self._outbox, self._remainder = round, till, outbox, remainder
        self._chunk_bytes = chunk_bytes
        self._work: Future[None] | None = None
        self._cancelled = False
        # After a restart the update may be waiting already, and is not made a second time.
        self._upload = self._load()
        self._answered = self._upload is not None
        self.failed = False

    @property
    def needs_model(self) -> bool:
        return not self._answered and self._work is None

    def start(
        self,
        model: Future[Model],
        task: LocalTask,
        surveyor: Surveyor,
        executor: Executor,
        done: Callable[[], None],
    ) -> None:
        if self.round.survey:
            self._work = executor.submit(self._measure, model, surveyor)
        else:
            self._work = executor.submit(self._train, model, task)
        self._work.add_done_callback(lambda _: done())

    def cancel(self) -> None:
        self._cancelled = True

    def offer(self) -> Offer | None:
        """None while it trains. Once a customer has withdrawn, the offer has no update."""
        if not self._answered:
            if not (self._work and self._work.done()):
                return None
            if error := self._work.exception():
                log.error("training failed in round %d: %s", self.round.number, error)
            self._answered, self.failed, self._upload = True, bool(error), self._load()
        if self._upload and self._outbox.round() != self.round.id:
            log.info("discarded the update for round %d: a customer withdrew", self.round.number)
            self._upload = None
        return Offer(self.round.id, self._upload.blob if self._upload else None)

    def answer(self, want: Want) -> Iterator[bytes]:
        if self.offer() and self._upload:
            yield from self._upload.answer(want)

    def _train(self, model: Future[Model], task: LocalTask) -> None:
        log.info("training for round %d", self.round.number)
        made = task.train(model.result(), self.round.training, lambda: self._cancelled)
        if made and not self._cancelled:
            self._keep(*self._remainder.encode(made, self.round.training))

    def _measure(self, model: Future[Model], surveyor: Surveyor) -> None:
        log.info("measuring for survey %d", self.round.number)
        made = surveyor.measure(model.result(), self.round.survey, lambda: self._cancelled)
        if made and not self._cancelled:
            self._keep(*made)

    def _keep(self, answer: Struct, sources: list[int]) -> None:
        self._outbox.put(self.round.id, seal_answer(answer, self.round, self._device), sources)

    def _load(self) -> Upload | None:
        payload = self._outbox.payload(self.round.id)
        return Upload(payload, self._chunk_bytes) if payload else None
