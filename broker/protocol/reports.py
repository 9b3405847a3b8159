"""What a till sends in a survey: histograms of distances, and nothing about any one person."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from broker.protocol.messages import Token

WIDTH, BINS = 0.02, 600
EDGES = WIDTH * (np.arange(BINS) - BINS // 2)
"""Each bin's highest distance. The first and the last bin also take all that lies beyond."""
DRAWS = 10
"""Each query is counted this often, against other references each time where there is a choice."""
LEAST_PEOPLE = 2
"""In any histogram."""
MAX_REPORT_BYTES = 512 * 1024

Name = Annotated[str, Meta(pattern=r"^[a-z0-9 .-]{1,32}\Z")]


class Histogram(Struct, frozen=True, array_like=True):
    people: Annotated[int, Meta(ge=LEAST_PEOPLE, le=1000)]
    """Whose references the distances are to."""
    first: Annotated[int, Meta(ge=0)]
    counts: list[Annotated[int, Meta(ge=0, le=1_000_000)]]
    """From the bin `first` on."""

    def __post_init__(self) -> None:
        if self.first + len(self.counts) > BINS or sum(self.counts) < self.people * DRAWS:
            raise ValueError("a histogram is out of range, or has too few counts for its people")

    @property
    def middle(self) -> int:
        """The median's bin."""
        return self.first + int(np.cumsum(self.counts).searchsorted(sum(self.counts) / 2))


def histogram(distances: Sequence[NDArray[np.floating[Any]]]) -> Histogram | None:
    """From an array for each person. None if too few people have any."""
    if (people := sum(len(own) > 0 for own in distances)) < LEAST_PEOPLE:
        return None
    bins = EDGES[:-1].searchsorted(np.concatenate(distances))
    return Histogram(people, int(bins.min()), np.bincount(bins - bins.min()).tolist())


class Cell(Struct, frozen=True):
    """For one kind of capture and one number of references."""

    kind: Name
    references: Annotated[int, Meta(ge=1, le=64)]
    genuine: Histogram | None
    strangers: Histogram | None
    forged: Annotated[list[Histogram], Meta(min_length=1, max_length=8)]
    """The forgeries as they were made, and then at each pace that a wily forger might keep."""
    with_fraud: Histogram | None = None
    """The first of those, and the fraud that staff confirmed."""


class Report(Struct, frozen=True):
    basis: Token
    """Changes with the signatures that were measured, and says nothing else about them."""
    cells: Annotated[list[Cell], Meta(max_length=128)]
