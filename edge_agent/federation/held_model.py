"""The last model that a till trained, measured or installed. The next is made from it."""

from concurrent.futures import Executor, Future

from broker.protocol.messages import Blob, Round
from broker.protocol.transfer import Upload, digest_of
from edge_agent.federation.changes import changed
from edge_agent.release.spec import Model, parse_model


class HeldModel:
    """Models are unpacked by `workers`, so that a bad one fails a round and not the agent."""

    def __init__(self, workers: Executor):
        self._workers, self._digest = workers, ""
        self.model: Future[Model] = Future()

    def lacking(self, round: Round) -> Blob | None:
        """The least that must be fetched to hold the round's model."""
        if self._digest == round.model.digest:
            return None
        if round.change and round.change.base == self._digest:
            return round.change.blob
        return round.model

    def like(self, blob: Blob) -> Upload | None:
        """Another model of the same network has its graphs in the same chunks."""
        if self.model.done() and not self.model.exception():
            return Upload(self.model.result().to_bytes(), blob.chunk_bytes)
        return None

    def take(self, round: Round, blob: Blob, data: bytes) -> None:
        base, self._digest = self.model, round.model.digest
        if blob == round.model:
            self.model = self._workers.submit(parse_model, data)
        else:
            self.model = self._workers.submit(lambda: changed(base.result(), data))

    def set(self, model: Model) -> None:
        self._digest, self.model = digest_of(model.to_bytes()), Future()
        self.model.set_result(model)
