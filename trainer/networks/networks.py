"""The encoders. Their forward methods are what a release's `encoder` graph holds."""

import torch
from torch import Tensor, nn

from edge_agent.features.image import descriptors as image
from edge_agent.features.pen import frontend as pen
from edge_agent.release.spec import Network
from trainer.networks.paper_cnn import PaperCnn
from trainer.networks.recipe import Layout

EMBEDDING = 32
PEN_ROW = 2.5


class PenEncoder(nn.Module):
    """Kinematic channels in, a short embedding for every few frames out."""

    PLACE, ORDER = 0.7, 2.0  # radians for a radius of the ink, and for the whole signature
    RADIUS = ((PEN_ROW - 1) / 3) ** 0.5

    def __init__(self, width: int):
        super().__init__()
        self.stem = nn.Conv1d(pen.CHANNELS, width, 3 * pen.STRIDE, pen.STRIDE, padding=pen.STRIDE)
        self.blocks = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation)
            for dilation in (1, pen.GAP)
        )
        self.head = nn.Conv1d(width, EMBEDDING, 1)

    def forward(self, frames: Tensor, mask: Tensor, order: Tensor) -> Tensor:
        """A `Packed`'s inputs to a row for each step, whose squared length is `PEN_ROW`.

        The first `EMBEDDING` values are what the step looks like, and have unit length. The rest
        say where and when it lies, as angles, so that a product of rows gives their distance.
        """
        hidden = torch.relu(self.stem(frames[None])) * mask
        for block in self.blocks:
            hidden = hidden + torch.relu(block(hidden)) * mask
        places = frames[:2, pen.STRIDE // 2 :: pen.STRIDE]
        angles = torch.cat([self.PLACE * places, self.ORDER * order[None]]).T
        circles = self.RADIUS * torch.cat([angles.cos(), angles.sin()], 1)
        return torch.cat([_unit(self.head(hidden)[0].T), circles], 1)


class ImageEncoder(nn.Module):
    """The ink around a point in, what it looks like and where it lies out."""

    def __init__(self, width: int):
        super().__init__()
        self.stem = nn.Linear(image.CHANNELS, width)
        self.block = nn.Linear(width, width)
        self.head = nn.Linear(width, EMBEDDING - image.POSITIONS)
        # How dear it is to pair two points that lie apart.
        self.stiffness = nn.Parameter(torch.full((image.POSITIONS,), 0.5))

    def forward(self, frames: Tensor, mask: Tensor, order: Tensor) -> Tensor:
        """A picture's points have no order."""
        points = frames.T
        hidden = torch.relu(self.stem(points))
        look = _unit(self.head(hidden + torch.relu(self.block(hidden))))
        place = points[:, -image.POSITIONS :] * self.stiffness
        return _unit(torch.cat([look, place], 1)) * mask[:, None]


class SigNet(nn.Module):
    """Hafemann et al., 2017. At a width of 96 it is theirs; every layer scales with it."""

    def __init__(self, width: int):
        super().__init__()
        narrow, wide, self.size = (max(width * full // 96, 1) for full in (256, 384, 2048))

        def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
            padding = size // 2 if stride == 1 else 0
            layer = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
            return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())

        def dense(inputs: int) -> nn.Module:
            layer = nn.Linear(inputs, self.size, bias=False)
            return nn.Sequential(layer, nn.BatchNorm1d(self.size), nn.ReLU())

        self.layers = nn.Sequential(
            convolution(1, width, 11, stride=4),
            nn.MaxPool2d(3, 2),
            convolution(width, narrow, 5),
            nn.MaxPool2d(3, 2),
            convolution(narrow, wide, 3),
            convolution(wide, wide, 3),
            convolution(wide, narrow, 3),
            nn.MaxPool2d(3, 2),
            nn.Flatten(),
            dense(narrow * 3 * 5),
            dense(self.size),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        """(batch, 1, 150, 220) to (batch, size)."""
        features: Tensor = self.layers(pictures)
        return features


def new_encoder(layout: Layout) -> nn.Module:
    if layout.network is Network.PAPER_CNN:
        return PaperCnn(layout.width, layout.kernel)
    encoders = {Network.PEN: PenEncoder, Network.IMAGE: ImageEncoder, Network.SIGNET: SigNet}
    return encoders[layout.network](layout.width)


def tensors_of(encoder: nn.Module) -> dict[str, Tensor]:
    """What a release holds: the parameters and running statistics, but no step counter."""
    return {name: t for name, t in encoder.state_dict().items() if t.is_floating_point()}


def _unit(rows: Tensor) -> Tensor:
    rows = rows.float()  # in half precision, rounding would outweigh a small cost
    return rows * torch.rsqrt((rows * rows).sum(1, keepdim=True) + 1e-12)
