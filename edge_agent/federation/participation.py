"""A till's part in the open round: train once, and offer the update until it is confirmed."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future

from broker.protocol.messages import Offer, Round, Want
from broker.protocol.transfer import Upload
from broker.protocol.updates import seal_update
from edge_agent.federation.remainder import Remainder
from edge_agent.federation.task import LocalTask
from edge_agent.release.spec import parse_model
from edge_agent.store.outbox import Outbox

log = logging.getLogger(__name__)


class Participation:
    def __init__(self, round: Round, till: str, outbox: Outbox, remainder: Remainder):
        self.round, self._device, self._outbox, self._remainder = round, till, outbox, remainder
        self._training: Future[None] | None = None
        self._cancelled = False
        # After a restart the update may be waiting already, and is not made a second time.
        self._upload = self._load()
        self._answered = self._upload is not None
        self.failed = False

    @property
    def needs_model(self) -> bool:
        return not self._answered and self._training is None

    def start(
        self, model: bytes, task: LocalTask, executor: Executor, done: Callable[[], None]
    ) -> None:
        self._training = executor.submit(self._train, model, task)
        self._training.add_done_callback(lambda _: done())

    def cancel(self) -> None:
        self._cancelled = True

    def offer(self) -> Offer | None:
        """None while it trains. Once a customer has withdrawn, the offer has no update."""
        if not self._answered:
            if not (self._training and self._training.done()):
                return None
            if error := self._training.exception():
                log.error("training failed in round %d: %s", self.round.number, error)
            self._answered, self.failed, self._upload = True, bool(error), self._load()
        if self._upload and self._outbox.round() != self.round.id:
            log.info("discarded the update for round %d: a customer withdrew", self.round.number)
            self._upload = None
        return Offer(self.round.id, self._upload.blob if self._upload else None)

    def answer(self, want: Want) -> Iterator[bytes]:
        if self.offer() and self._upload:
            yield from self._upload.answer(want)

    def _train(self, model: bytes, task: LocalTask) -> None:
        log.info("training for round %d", self.round.number)
        made = task.train(parse_model(model), self.round.training, lambda: self._cancelled)
        if made and not self._cancelled:
            update, sources = self._remainder.encode(made, self.round.training)
            self._outbox.put(self.round.id, seal_update(update, self.round, self._device), sources)

    def _load(self) -> Upload | None:
        payload = self._outbox.payload(self.round.id)
        return Upload(payload) if payload else None
