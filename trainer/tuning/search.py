"""The settings of a search."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from msgspec import Struct

from broker.support.errors import TillsignError
from edge_agent.augment.augmenters import AugmenterName
from trainer.corpus.writers import Writer


class Objective(StrEnum):
    SILHOUETTE = "silhouette"
    EER = "eer"


class Effort(Struct, frozen=True, kw_only=True):
    """What every search has."""

    writers: int = 20
    signatures: int = 12
    particles: int = 15
    iterations: int = 20
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in {"writers": 2, "signatures": 2, "particles": 1, "iterations": 1}.items():
            if getattr(self, name) < least:
                raise TillsignError(f"{name} must be at least {least}")

    def choose(self, writers: Sequence[Writer]) -> list[Writer]:
        order = np.random.default_rng(self.seed).permutation(len(writers))
        return [writers[index] for index in order[: self.writers]]


class Search(Effort, frozen=True):
    """For an augmenter."""

    augmenter: AugmenterName
    objective: Objective = Objective.SILHOUETTE
    duplicates: int | None = None
    """For each signature. By default 1 for the silhouette, and for the EER what a till makes."""
