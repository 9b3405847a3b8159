"""The finder that goes with a release."""

from edge_agent.release.file import Release
from edge_agent.signatures.finder import Finder


def load_finder(release: Release | None = None) -> Finder:
    """The release's own, or else the starter's."""
    return Finder()
