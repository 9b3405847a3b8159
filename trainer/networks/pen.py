"""The default network for pen captures: a 1-D CNN over kinematic channels."""

import numpy as np
import torch
from torch import Tensor, nn

from edge_agent.arrays import Floats, Weights
from edge_agent.features.pen import frontend as pen
from edge_agent.signatures.kinds import Modality
from trainer.networks.description import Description
from trainer.networks.elastic import EMBEDDING, Episodes, StepEncoder, unit


class PenEncoder(StepEncoder):
    """Kinematic channels in, a short embedding for every few frames out."""

    MODALITY, ROW_WIDTH, ROW_SQUARE = Modality.PEN, EMBEDDING + 6, 2.5
    # An added dot or hook then costs little, while a forgery, a little off everywhere, stands out.
    GEOMETRIC = True
    PLACE, ORDER = 0.7, 2.0  # radians for a radius of the ink, and for the whole signature
    RADIUS = ((ROW_SQUARE - 1) / 3) ** 0.5

    def __init__(self, width: int):
        super().__init__()
        self.stem = nn.Conv1d(pen.CHANNELS, width, 3 * pen.STRIDE, pen.STRIDE, padding=pen.STRIDE)
        self.blocks = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation)
            for dilation in (1, pen.GAP)
        )
        self.head = nn.Conv1d(width, EMBEDDING, 1)

    def forward(self, frames: Tensor, mask: Tensor, order: Tensor) -> Tensor:
        """A row's first `EMBEDDING` values are what the step looks like. The rest say where and
        when it lies, as points on circles, which keeps every row's length the same.
        """
        hidden = torch.relu(self.stem(frames[None])) * mask
        for block in self.blocks:
            hidden = hidden + torch.relu(block(hidden)) * mask
        places = frames[:2, pen.STRIDE // 2 :: pen.STRIDE]
        angles = torch.cat([self.PLACE * places, self.ORDER * order[None]]).T
        circles = self.RADIUS * torch.cat([angles.cos(), angles.sin()], 1)
        return torch.cat([unit(self.head(hidden)[0].T), circles], 1)


def _upgraded(arrays: Weights) -> Weights:
    """The stem starts by ignoring the channels that an earlier preprocessing lacked."""

    def widened(array: Floats) -> Floats:
        if array.ndim != 3 or array.shape[2] != 3 * pen.STRIDE:
            return array
        return np.pad(array, [(0, 0), (0, max(pen.CHANNELS - array.shape[1], 0)), (0, 0)])

    return {name: widened(array) for name, array in arrays.items()}


DESCRIPTION = Description(
    lambda layout: PenEncoder(layout.width),
    Episodes,
    {"steps": 6_000, "learning_rate": 3e-3, "width": 64},
    _upgraded,
)
