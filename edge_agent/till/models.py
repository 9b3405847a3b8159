"""The releases that a till verifies with, which an agent may replace at any moment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from broker.protocol.operations import Rates
from edge_agent.errors import ReleaseError
from edge_agent.features.usable import usable
from edge_agent.matchers.loading import load_matcher
from edge_agent.matchers.matcher import Matcher
from edge_agent.release.calibration import Policy
from edge_agent.release.file import Release, load_release, release_path, starter_path
from edge_agent.release.finder import load_finder
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network
from edge_agent.signatures.finder import Finder
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.search import likeliest
from edge_agent.signatures.signature import Signature
from edge_agent.till.fleet_policy import fleet_rates, in_force, policy_path


def installed_path(home: Path, use: Modality | Network) -> Path:
    return home / "models" / f"{use}.tillsign"


@dataclass(frozen=True)
class Loaded:
    release: Release
    matcher: Matcher
    path: Path


class ActiveModels:
    """For each modality: the file that the operator named, the home's release, or the starter."""

    def __init__(self, home: Path, named: Path | None, device: Device):
        self._device = device
        self._installed = {modality: installed_path(home, modality) for modality in Modality}
        self._held: dict[Modality, tuple[object, Loaded]] = {}
        self._policies = {modality: policy_path(home, modality) for modality in Modality}
        self._rates: dict[Modality, tuple[object, Rates]] = {}
        self._named = self._load(release_path(named)) if named else None

    def get(self, modality: Modality = Modality.PEN) -> Loaded:
        """Use one result for a whole verdict, so that a switch cannot mix two releases."""
        if self._named and self._named.release.model.spec.modality is modality:
            return self._named
        stamp, held = _stamp(self._installed[modality]), self._held.get(modality)
        if held is None or held[0] != stamp:
            loaded = self._load(self._installed[modality] if stamp else starter_path(modality))
            if loaded.release.model.spec.modality is not modality:
                raise ReleaseError(f"{loaded.path} is not a {modality} model")
            held = self._held[modality] = stamp, loaded
        return held[1]

    def policy(self, loaded: Loaded, own: Mapping[str, float]) -> Policy:
        """With the fleet's rates, which hold for a named release too, and the till's `own`."""
        modality = loaded.release.model.spec.modality
        stamp, held = _stamp(self._policies[modality]), self._rates.get(modality)
        if held is None or held[0] != stamp:
            held = self._rates[modality] = stamp, fleet_rates(self._policies[modality])
        return in_force(loaded.release.manifest.policy, held[1], own)

    def finder(self) -> Finder:
        return load_finder(self.get(Modality.IMAGE).release)

    def usable(self, signature: Signature) -> Signature:
        """The part that is matched and stored. Of a document, that is its likeliest signature."""
        if isinstance(signature, ImageSignature):
            return likeliest(signature, self.finder())
        return usable(signature)

    def _load(self, path: Path) -> Loaded:
        release = load_release(path)
        if not release.model.spec.network.verifies:
            raise ReleaseError(
                f"{path}: {release.model.spec.network} looks at no references, so it would pass "
                "anyone's own signature; it cannot verify"
            )
        return Loaded(release, load_matcher(release.model, self._device), path)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
