"""The default network for pictures: a residual MLP over the ink around each point."""

import numpy as np
import torch
from torch import Tensor, nn

from edge_agent.arrays import Weights
from edge_agent.features.image import descriptors as image
from edge_agent.features.image import quality
from edge_agent.learning.episodes import GENUINE, REFERENCES
from edge_agent.signatures.kinds import Modality
from trainer.networks.description import Description
from trainer.networks.elastic import EMBEDDING, StepEncoder, separation, unit
from trainer.networks.picture_episodes import PictureEpisodes


class ImageEncoder(StepEncoder):
    """The ink around a point in, what it looks like and where it lies out."""

    MODALITY = Modality.IMAGE
    GEOMETRIC = True  # a scrap of print or a gap in a line then costs little

    def __init__(self, width: int):
        super().__init__()
        self.stem = nn.Linear(image.CHANNELS, width)
        self.block = nn.Linear(width, width)
        self.head = nn.Linear(width + quality.CHANNELS, EMBEDDING - image.POSITIONS)
        # How dear it is to pair two points that lie apart.
        self.stiffness = nn.Parameter(torch.full((image.POSITIONS,), 0.5))

    def forward(self, frames: Tensor, mask: Tensor, order: Tensor) -> Tensor:
        """A picture's points have no order."""
        points = frames.T
        hidden = torch.relu(self.stem(points))
        hidden = hidden + torch.relu(self.block(hidden))
        # The line's quality is a few channels among many, so the head also gets it unmixed.
        look = unit(self.head(torch.cat([hidden, points[:, image.SHAPE_CHANNELS :]], 1)))
        place = points[:, image.WHOLE.stop : image.SHAPE_CHANNELS] * self.stiffness
        return unit(torch.cat([look, place], 1)) * mask[:, None]

    def loss_of(self, gaps: Tensor) -> Tensor:
        """Also for each reference by itself, since a customer may have only one picture."""
        alone = torch.log(gaps[:, REFERENCES:]) - (self.THRESHOLD - 0.22)
        return super().loss_of(gaps) + 0.5 * separation(alone[:, :GENUINE], alone[:, GENUINE:])


def _upgraded(arrays: Weights) -> Weights:
    """The stem and the head start by ignoring the line's quality, which preprocessing 1 lacked."""
    stems = {array.shape for array in arrays.values() if array.shape[1:] == (image.SHAPE_CHANNELS,)}
    narrow = stems | {(EMBEDDING - image.POSITIONS, width) for width, _ in stems}
    more = [(0, 0), (0, quality.CHANNELS)]
    return {name: np.pad(a, more) if a.shape in narrow else a for name, a in arrays.items()}


DESCRIPTION = Description(
    lambda layout: ImageEncoder(layout.width),
    PictureEpisodes,
    {"steps": 3000, "learning_rate": 2e-3, "width": 128},
    _upgraded,
)
