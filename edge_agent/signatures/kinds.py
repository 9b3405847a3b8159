"""What a capture holds, and so what it can be compared on."""

from collections.abc import Container, Iterable
from enum import StrEnum


class Modality(StrEnum):
    PEN = "pen"
    IMAGE = "image"


class Kind(StrEnum):
    SHAPE = "shape"
    RHYTHM = "rhythm"
    """No timestamps, but points that were taken on a clock, so their spacing is the pen's speed."""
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


_PEN = (Kind.SHAPE, Kind.RHYTHM, Kind.TIME, Kind.PRESSURE)
_LADDERS = {Kind.IMAGE: (Kind.IMAGE,)} | {kind: _PEN[: at + 1] for at, kind in enumerate(_PEN)}


def shared_kind(kinds: Iterable[Kind]) -> Kind:
    """The richest kind that all of `kinds`, which are of one modality, can be compared on."""
    return min(kinds, key=lambda kind: len(kind.ladder))


def richest_of(known: Container[Kind], kinds: Iterable[Kind]) -> Kind:
    """The same, for a model that knows only some kinds."""
    return [kind for kind in shared_kind(kinds).ladder if kind in known][-1]
