"""Send the tills their orders and chunks, as fast as the broker takes them and no faster."""

import time
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import asdict, replace

from broker.fleet.folder import Folder
from broker.protocol.credentials import serial_of, to_pem
from broker.protocol.messages import Orders, Want
from broker.protocol.topics import Channel
from broker.protocol.transfer import BROADCAST_BYTES, Upload
from trainer.coordinator.policies import Policies, policies_of
from trainer.coordinator.roster import Roster
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.signed_link import SignedLink
from trainer.coordinator.track import Track

_UNRANKED = (0, 0, 0)


class Dispatcher:
    """Orders are written when their turn comes, so a till never gets stale ones from a queue."""

    def __init__(self, wire: SignedLink, roster: Roster, tracks: Sequence[Track], fleet: Folder):
        self._admissions, self._policies = Admissions(fleet), Policies()
        self._wire, self._roster, self._tracks = wire, roster, tracks
        self._due: dict[str, bool] = {}  # whether it is owed orders even if they have not changed
        self._told: dict[str, Orders] = {}
        self._wants: dict[tuple[str, str], Want] = {}
        self._broadcast: set[str] = set()
        self._shared: list[bytes] = []

    def answer(self, till: str) -> None:
        self._due[till] = True

    def reconsider(self) -> None:
        """The tills whose orders have changed get new ones, after what most of them will need."""
        self._policies = policies_of(self._tracks[0].ledger)
        needed = Counter(upload for track in self._tracks for upload in track.needs())
        online = sum(till.online for till in self._roster.tills.values())
        for upload, tills in needed.items():
            # The others must take it in too, and their links may be slow.
            worth_it = 2 * tills > max(online, 2) and upload.blob.size <= BROADCAST_BYTES
            if worth_it and upload.blob.digest not in self._broadcast:
                self._broadcast.add(upload.blob.digest)
                self._shared += upload.messages(range(upload.blob.chunks))
        self._broadcast &= {upload.blob.digest for upload in needed}
        self._due = dict.fromkeys(self._roster.tills, False) | self._due

    def queue(self, till: str, want: Want) -> None:
        """One for each blob that the till may fetch, so that no till can fill the queue."""
        if self._upload(till, want):
            self._wants[till, want.digest] = want

    def send(self) -> None:
        while self._wire.link.has_room:
            if self._shared:
                self._wire.send_to_all(Channel.CHUNK, self._shared.pop(0))
            elif self._due:
                till = next(iter(self._due))
                self._send_orders(till, self._due.pop(till))
            elif self._wants:
                till, _ = key = next(iter(self._wants))
                if upload := self._upload(till, want := self._wants.pop(key)):
                    self._wire.send_chunks(till, upload.answer(want))
            else:
                return

    @property
    def busy(self) -> bool:
        return bool(self._shared or self._due or self._wants)

    def _upload(self, till: str, want: Want) -> Upload | None:
        uploads = (upload for track in self._tracks for upload in track.uploads(till))
        return next((upload for upload in uploads if upload.blob.digest == want.digest), None)

    def _send_orders(self, till: str, owed: bool) -> None:
        heard = self._roster.tills.get(till)
        if not (heard and heard.online and self._roster.admitted(till)):
            self._told.pop(till, None)
            return
        status, orders = heard.status, self._orders(till)
        if owed or orders != self._told.get(till):
            self._told[till], rank = orders, (status.connection, status.sequence, time.time_ns())
            self._wire.send(till, Channel.ORDERS, replace(orders, rank=rank))

    def _orders(self, till: str) -> Orders:
        status, certificate = self._roster.tills[till].status, self._roster.certificate(till)
        first, *second = (
            track.assignment(till, standing)
            for track in self._tracks
            if (standing := track.standing(status))
        )
        outdated = status.certificate != serial_of(certificate)
        return Orders(
            status.instance,
            _UNRANKED,
            to_pem(certificate).decode() if outdated else None,
            second[0] if second else None,
            self._policies.of_till(self._admissions, till),
            **asdict(first),
        )
