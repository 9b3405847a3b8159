"""A swarm that writes its costs down, so that a search can resume."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike
from tqdm import tqdm

from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Ranges
from trainer.tuning.search import Effort
from trainer.tuning.swarm import SwarmResult, minimise

S = TypeVar("S", bound=Effort)


class Journal(Struct, Generic[S]):
    """The costs so far. The swarm's moves follow from them and the seed."""

    search: S
    model: str
    """What measures the costs."""
    seen: list[str]
    costs: list[list[list[float]]]


def resumed(path: Path, fresh: Journal[S]) -> Journal[S]:
    """The journal at `path`, which must be of the same search, or else `fresh`."""
    if not path.exists():
        return fresh
    try:
        held = msgspec.json.decode(path.read_bytes(), type=Journal[type(fresh.search)])  # type: ignore[misc]
    except msgspec.DecodeError as error:
        raise TillsignError(f"{path} is damaged: {error}") from error
    # More iterations only carry the same search further.
    held.search = replace(held.search, iterations=fresh.search.iterations)
    if replace(held, costs=[]) != fresh:
        raise TillsignError(
            f"{path.parent} holds a search with other settings, writers or model; "
            "choose another folder"
        )
    return replace(fresh, costs=held.costs)


def run_swarms(
    journal: Journal[S],
    path: Path,
    costs: Callable[[Floats], ArrayLike],
    limits: Ranges,
    swarms: int,
    fading: float = 0.0,
) -> SwarmResult:
    """`costs` is as `minimise` wants it, and is called only past the journal's end."""
    search = journal.search
    with tqdm(total=search.iterations, disable=None) as bar:

        def cost(iteration: int, positions: Floats) -> Floats:
            if iteration == len(journal.costs):
                journal.costs.append(np.asarray(costs(positions)).tolist())
                write_atomically(path, msgspec.json.encode(journal))
            bar.update()
            return np.array(journal.costs[iteration])

        shape = search.iterations, swarms, search.particles
        rng = np.random.default_rng(search.seed)
        return minimise(cost, np.array([*limits.values()]), shape, rng, fading)


def ranges_at(limits: Ranges, position: Floats) -> Ranges:
    return {name: (low, high) for name, (low, high) in zip(limits, position.tolist(), strict=True)}
