"""The release that a till verifies with, which an agent may replace at any moment."""

import os
from dataclasses import dataclass
from pathlib import Path

from edge_agent.model.release import STARTER, Release, load_release
from edge_agent.model.runtime import Device
from edge_agent.pen.matcher import PenMatcher


def installed_path(home: Path) -> Path:
    return home / "models" / "pen.tillsign"


@dataclass(frozen=True)
class Loaded:
    release: Release
    matcher: PenMatcher
    path: Path


class ActiveModel:
    """The file that the operator named, or else the home's release, or else the starter."""

    def __init__(self, home: Path, named: Path | None, device: Device):
        self._named, self._installed, self._device = named, installed_path(home), device
        self._held: tuple[object, Loaded] | None = None

    def get(self) -> Loaded:
        """Use one result for a whole verdict, so that a switch cannot mix two releases."""
        stamp = None if self._named else self._stamp()
        held = self._held
        if held is None or held[0] != stamp:
            path = self._named or (self._installed if stamp else STARTER)
            release = load_release(path)
            held = self._held = (
                stamp,
                Loaded(release, PenMatcher(release.model, self._device), path),
            )
        return held[1]

    def _stamp(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self._installed)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
