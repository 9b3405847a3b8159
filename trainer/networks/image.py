"""The default network for pictures: a residual MLP over the ink around each point."""

import torch
from torch import Tensor, nn

from edge_agent.features.image import descriptors as image
from edge_agent.signatures.kinds import Modality
from trainer.networks.description import Description
from trainer.networks.elastic import EMBEDDING, Episodes, StepEncoder, unit


class ImageEncoder(StepEncoder):
    """The ink around a point in, what it looks like and where it lies out."""

    MODALITY = Modality.IMAGE

    def __init__(self, width: int, channels: int = image.CHANNELS):
        super().__init__()
        self.stem = nn.Linear(channels, width)
        self.block = nn.Linear(width, width)
        self.head = nn.Linear(width, EMBEDDING - image.POSITIONS)
        # How dear it is to pair two points that lie apart.
        self.stiffness = nn.Parameter(torch.full((image.POSITIONS,), 0.5))

    def forward(self, frames: Tensor, mask: Tensor, order: Tensor) -> Tensor:
        """A picture's points have no order."""
        points = frames.T
        hidden = torch.relu(self.stem(points))
        look = unit(self.head(hidden + torch.relu(self.block(hidden))))
        place = points[:, -image.POSITIONS :] * self.stiffness
        return unit(torch.cat([look, place], 1)) * mask[:, None]


DESCRIPTION = Description(
    lambda layout: ImageEncoder(layout.width),
    Episodes,
    {"steps": 8000, "learning_rate": 2e-3, "width": 128},
)
