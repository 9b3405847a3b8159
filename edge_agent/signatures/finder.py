"""Find the signatures in a picture, and keep only their ink."""

from dataclasses import dataclass
from typing import NamedTuple

from edge_agent.arrays import Pixels


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True, eq=False)
class Found:
    box: Box
    ink: Pixels
    """The size of the box: grey ink on paper that is exactly 255."""
    confidence: float = 1.0
    """From 0 to 1, that this is a signature."""
    doubt: str = ""
    """Why the ink may not be the whole signature and nothing else. Empty if there is no doubt."""
    bare: bool = False
    """Whether the picture held nothing else, so that there was nothing to take out."""


class Finder:
    name = "plain"
    """Changes with anything that could change the ink."""

    def find(self, pixels: Pixels) -> list[Found]:
        """Best first, and none if it is unsigned. A blank, a dot or a blot is a `CaptureError`."""
        from edge_agent.signatures.cleaning import bare_ink

        box, ink = bare_ink(pixels)
        return [Found(Box(*box), ink, bare=True)]
