"""The one interface behind which pen and image differ. Each is a module that provides it."""

from types import SimpleNamespace
from typing import Any, Protocol, cast

from broker.support.extras import require_extra
from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.errors import ReleaseError
from edge_agent.signatures.kinds import Kind, Modality


class Frontend(Protocol):
    PREPROCESSING: int
    """A release runs only on the version that it was trained with. Raise it with any change."""
    EARLIER: dict[int, dict[str, Any]]
    """For each earlier version, the names below that had other values, or other functions."""
    KINDS: tuple[Kind, ...]
    """Those that a model is trained and calibrated on."""
    CHANNELS: int
    """A model reads this many of the features' channels, from the first."""
    STRIDE: int
    """Frames for each step of the embedding."""
    GAP: int
    """Empty steps between packed signatures. No layer of the encoder reaches further."""

    def features(self, signature: Any, kind: Kind) -> Floats:
        """(CHANNELS, frames) float32."""

    def places(self, signature: Any, kind: Kind) -> Complexes:
        """Where each step lies, as `drawing.svg` takes it."""

    def profile(self, features: Floats) -> Floats:
        """(rows, 4): what `differences` needs of a reference."""

    def differences(self, profile: Floats, features: Floats, partners: Ints) -> list[str]:
        """In words, from a query's features and each step's most similar one in the reference."""


def frontend_of(modality: Modality, preprocessing: int | None = None) -> Frontend:
    """By default the latest version, on which new models are trained."""
    latest = _latest(modality)
    if preprocessing is None or preprocessing == latest.PREPROCESSING:
        return latest
    if preprocessing not in latest.EARLIER:
        raise ReleaseError(
            f"the model needs {modality} preprocessing {preprocessing}, "
            f"and this tillsign has {latest.PREPROCESSING}"
        )
    return cast(Frontend, SimpleNamespace(**vars(latest) | latest.EARLIER[preprocessing]))


def _latest(modality: Modality) -> Frontend:
    if modality is Modality.PEN:
        from edge_agent.features.pen import frontend as pen

        return pen
    require_extra("image", ReleaseError)
    from edge_agent.features.image import frontend as image

    return image
