"""Fetch, open and vet the updates of one round."""

import logging
import time
from collections.abc import Iterator
from itertools import islice

from broker.protocol.messages import Blob, Offer, Outcome, Round, Want
from broker.protocol.transfer import Download, Upload
from broker.protocol.updates import Encoded, open_update, public_part
from broker.support.errors import ProtocolError
from edge_agent.release.spec import Model
from trainer.coordinator.aggregation import largest_update, vet
from trainer.coordinator.ledger import Ledger, OpenRound

log = logging.getLogger(__name__)

DOWNLOADS = 16
"""At once, which bounds the memory and what the broker has to queue."""
PATIENCE = 1.0
STALLED = 10.0  # seconds without a chunk, after which a till goes to the back of the queue


class Collector:
    def __init__(self, ledger: Ledger, round: OpenRound, model: Model):
        self._ledger, self._weights, self.round = ledger, model.weights, round
        self.model = Upload(model.to_bytes())
        self.invitation = Round(
            round.id, round.number, self.model.blob, round.settings.training, public_part(round.key)
        )
        self.outcomes = ledger.outcomes()
        self._waiting = set(round.invited) - set(self.outcomes)
        self._offered: dict[str, Blob] = {}
        self._downloads: dict[str, tuple[Download, float]] = {}
        # After a restart the whole deadline runs again: tills could not deliver meanwhile.
        self._deadline = time.monotonic() + round.settings.deadline
        self.closed = False

    @property
    def due(self) -> bool:
        return not self._waiting or time.monotonic() > self._deadline

    def awaits(self, device: str) -> bool:
        return device in self._waiting and not self.closed

    def hear(self, device: str, offer: Offer) -> None:
        if offer.round != self.round.id or not self.awaits(device):
            return
        if offer.update is None:
            self._settle(device, Outcome.DECLINED)
        elif offer.update.size > largest_update(self._weights):
            self._settle(device, Outcome.OVERSIZE)
        elif device in self._downloads and self._downloads[device][0].blob == offer.update:
            self._downloads[device][0].hurry()
        else:
            self._downloads.pop(device, None)
            self._offered[device] = offer.update

    def wants(self) -> Iterator[tuple[str, Want]]:
        now = time.monotonic()
        if self.closed:
            return
        for device, (download, active_at) in list(self._downloads.items()):
            if self._offered and now - active_at > STALLED:
                del self._downloads[device]
                self._offered[device] = download.blob
        for device in list(islice(self._offered, DOWNLOADS - len(self._downloads))):
            self._downloads[device] = Download(self._offered.pop(device), PATIENCE), now
        for device, (download, _) in self._downloads.items():
            if want := download.want(now):
                yield device, want

    def take(self, device: str, chunk: bytes) -> bool:
        """True if that chunk settled the device's answer."""
        if device not in self._downloads or self.closed:
            return False
        download, _ = self._downloads[device]
        if download.take(chunk):
            self._downloads[device] = download, time.monotonic()
        if not download.complete:
            return False
        try:
            encoded = open_update(download.result(), self.round.key, self.round.id, device)
            update = encoded.decoded()
        except ProtocolError:
            self._settle(device, Outcome.UNREADABLE)
        else:
            outcome = vet(update, self._weights, self.round.settings.training)
            self._settle(device, outcome, encoded if outcome is Outcome.ACCEPTED else None)
        return True

    def _settle(self, device: str, outcome: Outcome, update: Encoded | None = None) -> None:
        with self._ledger.transaction():
            if self._ledger.open_round() == self.round:  # or else it was rolled back
                self._ledger.record_answer(device, outcome, update)
        self.outcomes[device] = outcome
        self._waiting.discard(device)
        self._offered.pop(device, None)
        self._downloads.pop(device, None)
        if outcome not in (Outcome.ACCEPTED, Outcome.DECLINED):
            log.warning(
                "refused the update of %s in round %d: %s", device, self.round.number, outcome
            )
