"""What a capture holds, and so what it can be compared on."""

from collections.abc import Iterable
from enum import StrEnum


class Modality(StrEnum):
    PEN = "pen"
    IMAGE = "image"


class Kind(StrEnum):
    SHAPE = "shape"
    TIME = "time"
    PRESSURE = "pressure"
    IMAGE = "image"

    @property
    def modality(self) -> Modality:
        return Modality.IMAGE if self is Kind.IMAGE else Modality.PEN

    @property
    def ladder(self) -> "tuple[Kind, ...]":
        """The kinds that such a capture holds, poorest first."""
        return _LADDERS[self]


_PEN = (Kind.SHAPE, Kind.TIME, Kind.PRESSURE)
_LADDERS = {Kind.IMAGE: (Kind.IMAGE,)} | {kind: _PEN[: at + 1] for at, kind in enumerate(_PEN)}


def shared_kind(kinds: Iterable[Kind]) -> Kind:
    """The richest kind that all of `kinds`, which are of one modality, can be compared on."""
    return min(kinds, key=lambda kind: len(kind.ladder))
