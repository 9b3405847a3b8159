"""The pen encoder: kinematic channels in, a short embedding for every few frames out."""

import torch
from torch import Tensor, nn

from edge_agent.pen.features import CHANNELS
from edge_agent.pen.packing import GAP, STRIDE

EMBEDDING = 32
DILATIONS = (1, GAP)


class PenEncoder(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.stem = nn.Conv1d(CHANNELS, width, 3 * STRIDE, STRIDE, padding=STRIDE)
        self.blocks = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation)
            for dilation in DILATIONS
        )
        self.head = nn.Conv1d(width, EMBEDDING, 1)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """A `Packed`'s frames and mask to (steps, EMBEDDING), with rows of unit length."""
        hidden = torch.relu(self.stem(frames[None])) * mask
        for block in self.blocks:
            hidden = hidden + torch.relu(block(hidden)) * mask
        steps: Tensor = self.head(hidden)[0].T
        return steps * torch.rsqrt((steps * steps).sum(1, keepdim=True) + 1e-12)
