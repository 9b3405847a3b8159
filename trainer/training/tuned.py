"""What `tune` hands to `train` and `export`."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from broker.support.errors import TillsignError
from edge_agent.augment.augmenters import (
    Augmentation,
    AugmenterName,
    Ranges,
    augmenter_of,
    check_ranges,
)
from edge_agent.release.spec import Network, new_spec
from trainer.corpus.writers import Writer


class Tuned(Struct, frozen=True):
    augmenter: AugmenterName
    ranges: Ranges
    seen: list[str] = msgspec.field(default_factory=list)
    """The hashes of the writers that it was tuned on."""

    def __post_init__(self) -> None:
        augmenter = augmenter_of(self.augmenter)
        check_ranges(self.ranges, augmenter.LIMITS, augmenter.DEFAULTS)

    @property
    def augmentation(self) -> Augmentation:
        return Augmentation(self.augmenter, self.ranges)

    def check(self, network: Network, validation: Sequence[Writer]) -> None:
        new_spec(network, self.augmentation)
        if not validation:
            raise TillsignError(
                "an augmenter is used only where it helps validation writers, and there are none"
            )


def load_tuned(path: Path) -> Tuned:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Tuned)
    except msgspec.DecodeError as error:
        raise TillsignError(f"{path} is not what tune writes: {error}") from error
