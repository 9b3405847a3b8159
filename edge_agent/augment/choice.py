"""What an augmenter's module provides, and finding one by name."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from edge_agent.release.spec import AugmenterName, Ranges, Spec


class Augmenter(Protocol):
    ON_FEATURES: bool
    """It changes an embedding, not a signature."""
    LIMITS: Ranges
    """What the swarm may search."""
    DEFAULTS: Ranges

    def duplicate(self, original: Any, ranges: Ranges, rng: np.random.Generator) -> Any: ...


def augmenter_of(name: AugmenterName) -> Augmenter:
    return cast(Augmenter, import_module(f"edge_agent.augment.{name}"))


def training_duplicate(spec: Spec, rng: np.random.Generator) -> Callable[[Any], Any] | None:
    """The tuned augmenter, if the model trains with one."""
    if not (spec.augmentation and spec.augmentation.training):
        return None
    augmenter, ranges = augmenter_of(spec.augmentation.augmenter), spec.augmentation.ranges
    return lambda signature: augmenter.duplicate(signature, ranges, rng)
