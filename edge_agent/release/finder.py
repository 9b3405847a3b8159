"""The finder that goes with a release."""

from functools import cache, lru_cache

from edge_agent.arrays import Floats
from edge_agent.errors import ReleaseError
from edge_agent.release.file import FinderModel, Release, load_release, starter_path
from edge_agent.release.runtime import Graph
from edge_agent.signatures.finder import Finder
from edge_agent.signatures.kinds import Modality


@cache
def starter_finder() -> FinderModel:
    path = starter_path(Modality.IMAGE)
    if not (finder := load_release(path).finder):
        raise ReleaseError(f"{path} has no finder; install tillsign again")
    return finder


def own_finder(release: Release) -> FinderModel | None:
    """What a later release must carry on: any finder but the starter's, which every till has."""
    return release.finder if release.finder and release.finder != starter_finder() else None


@lru_cache(2)
def load_finder(release: Release | None = None) -> Finder:
    """The release's own, or else the starter's. It runs on the CPU."""
    model = (release and release.finder) or starter_finder()

    @cache  # a till that sees only clean crops never loads the larger two
    def graph(name: str) -> Graph:
        if name not in model.graphs:
            raise ReleaseError(f"the release's finder has no {name}")
        return Graph(model.graphs[name])

    def run(name: str, darkness: Floats) -> Floats:
        answers: Floats = graph(name).run({"darkness": darkness[None, None]})[0][0]
        return answers

    return Finder(model.name, run)
