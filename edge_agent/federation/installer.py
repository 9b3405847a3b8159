"""Take a granted release, or keep the one that works."""

import logging
from collections.abc import Callable

from broker.protocol.messages import Grant
from broker.protocol.transfer import digest_of
from broker.support.files import write_atomically
from edge_agent.errors import ReleaseError
from edge_agent.federation.membership import Membership
from edge_agent.federation.self_test import self_test
from edge_agent.release.file import Release, parse_release
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network
from edge_agent.signatures.kinds import Modality
from edge_agent.till.models import installed_path
from edge_agent.till.verifier import Verifier

log = logging.getLogger(__name__)


class Installer:
    def __init__(
        self, verifier: Verifier, membership: Membership, modality: Modality, device: Device
    ):
        self._verifier, self._membership, self._device = verifier, membership, device
        self._modality, self._path = modality, installed_path(verifier.home, modality)
        # A classifier is kept beside the release that verifies, never in its place.
        self._aside = {
            n: installed_path(verifier.home, n)
            for n in Network
            if n.modality is modality and not n.verifies
        }
        self._refused: Grant | None = None
        self.digest: str | None = None
        """Of the granted release, if the till holds it whole."""
        self.look_again()

    def look_again(self) -> None:
        """Notice a file that was damaged or removed, so that it is fetched anew."""
        paths = self._path, *self._aside.values()
        held = [digest_of(path.read_bytes()) for path in paths if path.exists()]
        _, granted = self._membership.release(self._modality)
        self.digest = granted if granted in held else next(iter(held), None)

    def refuses(self, grant: Grant) -> bool:
        """An older number may be a replay, and so may another release under the present one."""
        number, digest = self._membership.release(self._modality)
        reused = grant.number == number and grant.release.digest != digest
        return grant.number < number or reused or grant == self._refused

    def needs(self, grant: Grant) -> bool:
        """Whether the release must be fetched. A new number for the one in use is just noted."""
        if self.refuses(grant):
            return False
        if grant.release.digest == self.digest:
            self._note(grant)
        return grant.release.digest != self.digest

    def install(self, grant: Grant, data: bytes) -> Release | None:
        try:
            release = parse_release(data)
            if release.model.spec.modality is not self._modality:
                raise ReleaseError(f"it is not a {self._modality} model")
            self_test(release, self._device)
        except ReleaseError as error:
            log.error("refused release %d, and kept the present model: %s", grant.number, error)
            self._refused = grant
            return None
        # The number first: after a crash in between, the file is fetched again.
        self._note(grant)
        write_atomically(self._aside.get(release.model.spec.network, self._path), data)
        self.digest = grant.release.digest
        log.info("switched to release %d, %s", grant.number, release.name)
        return release

    def re_embed(self, cancelled: Callable[[], bool]) -> None:
        for _ in self._verifier.refresh_templates(self._modality):
            if cancelled():
                return

    def _note(self, grant: Grant) -> None:
        self._membership.note_release(self._modality, grant.number, grant.release.digest)
