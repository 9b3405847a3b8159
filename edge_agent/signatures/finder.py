"""Find the signatures in a picture, and keep only their ink.

Three networks share the work. The glance says whether the picture holds anything but a signature.
Only if it does, the locator searches it, and the cleaner separates each signature from the print.
"""

from collections.abc import Callable
from dataclasses import dataclass

from edge_agent.arrays import Floats, Pixels
from edge_agent.signatures.boxes import Box

Networks = Callable[[str, Floats], Floats]
"""Runs the network of this name on a view."""


@dataclass(frozen=True, eq=False)
class Found:
    box: Box
    ink: Pixels
    """What is in the box, enlarged if that is small: grey ink on paper that is exactly 255."""
    confidence: float = 1.0
    """From 0 to 1, that this is a signature."""
    doubt: str = ""
    """Why the ink may not be the whole signature and nothing else. Empty if there is no doubt."""
    bare: bool = False
    """Whether the picture held nothing else, so that there was nothing to take out."""


@dataclass(frozen=True)
class Finder:
    name: str
    """Changes with the networks."""
    networks: Networks

    def find(self, pixels: Pixels) -> list[Found]:
        """Best first, and none if it is unsigned. A blank, a dot or a blot is a `CaptureError`."""
        from edge_agent.signatures.finding import find  # it needs the image extra

        return find(pixels, self.networks)
