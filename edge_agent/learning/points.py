"""Fine-tune the layers after `image-cnn`'s convolutions, which are too heavy to train on a till."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from edge_agent.augment.augmenters import training_duplicate
from edge_agent.augment.image_changes import episode_plates
from edge_agent.features.packing import Packed, pack
from edge_agent.learning.elastic import EpisodeLearner
from edge_agent.learning.episodes import Signer, pick_episode
from edge_agent.release.points import Points
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model
from edge_agent.signatures.image import ImageSignature


class PointsLearner(EpisodeLearner):
    def __init__(self, model: Model, device: Device = Device.CPU):
        self._points = Points(model.graphs, device)
        super().__init__(model, device, self._points)

    def _draw(
        self, signers: Sequence[Signer], index: int, rng: np.random.Generator, round_up: bool
    ) -> Packed:
        pictures = cast(list[ImageSignature], pick_episode(self._spec, signers, index, rng)[0])
        plates = episode_plates(pictures, rng, training_duplicate(self._spec.augmentation, rng))
        return pack([self._points.describe(*one)[0] for one in plates], self._points, round_up)


LEARNER = PointsLearner
