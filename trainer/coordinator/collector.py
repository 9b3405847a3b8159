"""Fetch, open and vet the answers to one round: updates, or a survey's reports."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from broker.protocol.messages import Blob, Offer, Outcome, Round, Want
from broker.protocol.reports import MAX_REPORT_BYTES, Report
from broker.protocol.transfer import Download
from broker.protocol.updates import Encoded, open_answer, public_part
from broker.support.errors import ProtocolError
from trainer.coordinator.aggregation import largest_update, vet
from trainer.coordinator.ledger import Ledger, OpenRound
from trainer.coordinator.round_model import RoundModel

log = logging.getLogger(__name__)

DOWNLOADS = 32
"""At once, which bounds the memory and what the broker has to queue."""
PATIENCE = 1.0
STALLED = 10.0  # seconds without a chunk, after which a till goes to the back of the queue


class Collector:
    def __init__(
        self, ledger: Ledger, round: OpenRound, sent: RoundModel, kinds: Sequence[str] = ()
    ):
        """`kinds` are those that a survey is to measure."""
        self._ledger, self._weights, self.round = ledger, sent.model.weights, round
        self.sent = sent
        training, key = round.settings.strategy.on_tills(round.settings.training), round.key
        self.invitation = Round(
            round.id,
            round.number,
            sent.whole.blob,
            training,
            public_part(key),
            tuple(kinds),
            sent.change,
        )
        self._most_bytes = MAX_REPORT_BYTES if kinds else largest_update(self._weights)
        self.outcomes = ledger.outcomes()
        self._waiting = set(round.invited) - set(self.outcomes)
        self._offered: dict[str, Blob] = {}
        self._downloads: dict[str, tuple[Download, float]] = {}
        self.closed = False
        self.restart_deadline()

    def restart_deadline(self) -> None:
        """After a restart, or without the broker, tills could not deliver."""
        self._deadline = time.monotonic() + self.round.settings.deadline

    @property
    def due(self) -> bool:
        return not self._waiting or time.monotonic() > self._deadline

    def awaits(self, till: str) -> bool:
        return till in self._waiting and not self.closed

    def hear(self, till: str, offer: Offer) -> None:
        if offer.round != self.round.id or not self.awaits(till):
            return
        if offer.update is None:
            self._settle(till, Outcome.DECLINED)
        elif offer.update.size > self._most_bytes:
            self._settle(till, Outcome.OVERSIZE)
        elif till in self._downloads and self._downloads[till][0].blob == offer.update:
            self._downloads[till][0].hurry()
        else:
            self._downloads.pop(till, None)
            self._offered[till] = offer.update

    def wants(self, may_ask: Callable[[], bool]) -> Iterator[tuple[str, Want, int]]:
        """Each with the most bytes that it asks for."""
        now = time.monotonic()
        if self.closed or not may_ask():
            return
        for till, (download, active_at) in list(self._downloads.items()):
            if self._offered and now - active_at > STALLED:
                del self._downloads[till]
                self._offered[till] = download.blob
        for till in list(islice(self._offered, DOWNLOADS - len(self._downloads))):
            self._downloads[till] = Download(self._offered.pop(till), PATIENCE), now
        for till, (download, _) in self._downloads.items():
            if want := download.want(now):
                blob = download.blob
                yield till, want, min(blob.size, len(want.chunks) * blob.chunk_bytes)
                if not may_ask():
                    return

    def take(self, till: str, chunk: bytes) -> bool:
        """True if that chunk settled the till's answer."""
        if till not in self._downloads or self.closed:
            return False
        download, _ = self._downloads[till]
        if download.take(chunk):
            self._downloads[till] = download, time.monotonic()
        if not download.complete:
            return False
        try:
            outcome, answer = self._open(till, download.result())
        except ProtocolError:
            outcome, answer = Outcome.UNREADABLE, None
        self._settle(till, outcome, answer if outcome is Outcome.ACCEPTED else None)
        return True

    def _open(self, till: str, sealed: bytes) -> tuple[Outcome, Encoded | Report | None]:
        round = self.round
        if self.invitation.survey:
            return Outcome.ACCEPTED, open_answer(sealed, round.key, round.id, till, Report)
        encoded = open_answer(sealed, round.key, round.id, till, Encoded)
        return vet(encoded.decoded(), self._weights, round.settings.training), encoded

    def _settle(self, till: str, outcome: Outcome, answer: Encoded | Report | None = None) -> None:
        with self._ledger.transaction():
            if not self._ledger.has_ended(self.round):  # as by a rollback
                self._ledger.record_answer(till, outcome, answer)
        self.outcomes[till] = outcome
        self._waiting.discard(till)
        self._offered.pop(till, None)
        self._downloads.pop(till, None)
        if outcome not in (Outcome.ACCEPTED, Outcome.DECLINED):
            what = "report" if self.invitation.survey else "update"
            log.warning("refused the %s of %s in %s: %s", what, till, self.round.title, outcome)
