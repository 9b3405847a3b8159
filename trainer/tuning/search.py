"""The settings of a search."""

from enum import StrEnum

from msgspec import Struct

from broker.support.errors import TillsignError
from edge_agent.augment.augmenters import AugmenterName


class Objective(StrEnum):
    SILHOUETTE = "silhouette"
    EER = "eer"


class Search(Struct, frozen=True):
    augmenter: AugmenterName
    objective: Objective = Objective.SILHOUETTE
    writers: int = 20
    signatures: int = 12
    duplicates: int | None = None
    """For each signature. By default 1 for the silhouette, and for the EER what a till makes."""
    particles: int = 15
    iterations: int = 20
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in {"writers": 2, "signatures": 2, "particles": 1, "iterations": 1}.items():
            if getattr(self, name) < least:
                raise TillsignError(f"{name} must be at least {least}")
