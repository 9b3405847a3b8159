"""The front end of `image-cnn`, whose release holds the graph that describes points on the ink."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edge_agent.arrays import Complexes, Floats, Pixels
from edge_agent.features.image import frontend as image
from edge_agent.features.image.plate import HEIGHT, WIDTH, plate_of
from edge_agent.release.runtime import Device, Graph
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind


class Points:
    """A `Frontend`. The graph's weights are part of it, and no round changes them."""

    PREPROCESSING, KINDS, STRIDE, GAP = image.PREPROCESSING, image.KINDS, image.STRIDE, image.GAP
    EARLIER: dict[int, dict[str, Any]] = image.EARLIER
    profile, differences = staticmethod(image.profile), staticmethod(image.differences)

    def __init__(self, graphs: Mapping[str, bytes], device: Device):
        blank = _inputs(np.zeros((2, HEIGHT, WIDTH), np.uint8), np.zeros(2, np.float32))
        self._graph = Graph(graphs["points"], device, blank)
        self.CHANNELS: int = self._graph.run(blank)[0].shape[1]

    def describe(self, plate: Pixels, pose: Floats) -> tuple[Floats, Floats]:
        """(CHANNELS, points), and where they lie on the plate as (2, points)."""
        channels, places, inked = self._graph.run(_inputs(plate, pose))
        return channels[inked > 0].T, places[inked > 0].T

    def features(self, signature: ImageSignature, kind: Kind) -> Floats:
        plate, frame = plate_of(signature.ink)
        return self.describe(plate, frame.pose)[0]

    def places(self, signature: ImageSignature, kind: Kind) -> Complexes:
        plate, frame = plate_of(signature.ink)
        along, down = frame.offsets(*self.describe(plate, frame.pose)[1])
        return along + down


def _inputs(plate: Pixels, pose: Floats) -> dict[str, np.ndarray]:
    return {"plate": plate, "pose": pose}
