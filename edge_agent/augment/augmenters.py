"""The tunable augmenters. Each is a module that makes a plausible second signature from a first."""

from collections.abc import Callable
from enum import StrEnum
from importlib import import_module
from typing import Annotated, Any, Protocol, cast

import numpy as np
from msgspec import Meta, Struct

Ranges = dict[str, tuple[float, float]]
"""For each of an augmenter's parameters, the least and the most that it is drawn from."""


def check_ranges(ranges: Ranges, limits: Ranges, defaults: Ranges) -> None:
    """Raises the `ValueError` that msgspec reports as a fault of the file."""
    if set(ranges) != set(limits):
        raise ValueError(f"it must give ranges for {', '.join(limits)}")
    for name, (low, high) in ranges.items():
        least, most = min(limits[name][0], defaults[name][0]), limits[name][1]
        if not least <= low <= high <= most:
            raise ValueError(f"{name} must rise from {least} to at most {most}")


class AugmenterName(StrEnum):
    DUPLICATOR = "duplicator"
    FILTER = "filter"
    PEN = "pen"


class Augmentation(Struct, frozen=True):
    augmenter: AugmenterName
    ranges: Ranges
    training: bool = False
    """The network was trained with it, so tills fine-tune with it too."""
    duplicates: Annotated[int, Meta(ge=0, le=32)] = 0
    """For each reference of a small enrolment."""


class Augmenter(Protocol):
    ON_FEATURES: bool
    """It changes an embedding, not a signature."""
    LIMITS: Ranges
    """What the swarm may search."""
    DEFAULTS: Ranges

    def duplicate(self, original: Any, ranges: Ranges, rng: np.random.Generator) -> Any: ...


def augmenter_of(name: AugmenterName) -> Augmenter:
    return cast(Augmenter, import_module(f"edge_agent.augment.{name}"))


def training_duplicate(
    augmentation: Augmentation | None, rng: np.random.Generator
) -> Callable[[Any], Any] | None:
    """The tuned augmenter, if the model trains with one."""
    if not (augmentation and augmentation.training):
        return None
    augmenter = augmenter_of(augmentation.augmenter)
    return lambda signature: augmenter.duplicate(signature, augmentation.ranges, rng)
