"""The convolutions of `image-cnn`: from a plate to points on its ink, and what lies around each."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.features.image.plate import HEIGHT, WIDTH

CELL = 12  # pixels of the plate. Each inked cell gives a point
POINTS = 256
POSITIONS = 6
"""The last channels say where on the signature a point lies."""
_FAINT = 0.15  # of the usual ink in a cell


def _convolution(
    inputs: int, outputs: int, stride: int = 1, size: int = 3, gap: int = 1
) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, gap * (size // 2), gap, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int, gap: int = 1):
        super().__init__()
        self.change = _convolution(width, width, gap=gap)

    def forward(self, maps: Tensor) -> Tensor:
        changed: Tensor = maps + self.change(maps)
        return changed


class Trunk(nn.Module):
    """The first stage sees the line's quality, the second letters, and the third their setting."""

    def __init__(self, width: int):
        super().__init__()
        fine, wide = 2 * width, 4 * width
        self.stages = nn.ModuleList(
            [
                nn.Sequential(
                    _convolution(2, width, 2, 5), _convolution(width, fine, 2), _Residual(fine)
                ),
                nn.Sequential(_convolution(fine, wide, 2), _Residual(wide)),
                nn.Sequential(_convolution(wide, wide, 2), _Residual(wide), _Residual(wide, 2)),
            ]
        )
        self.channels = fine + 2 * wide + 2 + POSITIONS

    def forward(self, plates: Tensor, poses: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From a batch of `planes` and of `Frame.pose`.

        For each of `POINTS`: its channels, its place from -1 to 1, and whether it is on ink.
        """
        places, ink = _points(plates[:, :1])
        # Dividing by the usual ink in a cell takes out most of the pen's width.
        usual = ink.square().sum(1, keepdim=True) / (ink.sum(1, keepdim=True) + 1e-6)
        maps, columns = plates * (0.25 / (usual + 1e-3))[..., None, None], []
        for stage in self.stages:
            maps = stage(maps)
            columns.append(_read(maps, places))
        x, y = places.unbind(2)
        angles = torch.stack([1.5 * x, 3 * x, 1.15 * y], 2)
        columns += [poses[:, None].expand(-1, POINTS, -1), angles.cos(), angles.sin()]
        return torch.cat(columns, 2), places, (ink >= _FAINT * usual).float()


def planes(plates: Tensor) -> Tensor:
    """From a plate's bytes: the cover from 0 to 1, and that times a shade from -2 to 2."""
    cover, shaded = torch.split(plates.float() / 255, 1, 1)
    return torch.cat([cover, 4 * shaded - 2 * cover], 1)


def _points(cover: Tensor) -> tuple[Tensor, Tensor]:
    """The centre and the amount of the ink, in the cells that hold the most."""
    y, x = ((2 * torch.arange(n, device=cover.device) + 1) / n - 1 for n in (HEIGHT, WIDTH))
    ink, across, down = (
        functional.avg_pool2d(plane, CELL).flatten(1)
        for plane in (cover, cover * x, cover * y[:, None])
    )
    cells = ink.topk(POINTS).indices.sort().values  # so that ties cannot change their order
    most = ink.gather(1, cells)
    moments = torch.stack([across.gather(1, cells), down.gather(1, cells)], 2)
    return moments / (most[..., None] + 1e-6), most


def _read(maps: Tensor, places: Tensor) -> Tensor:
    """A strided map's value stands for the first of its pixels, and not for their middle."""
    x, y = places.unbind(2)
    at = torch.stack([x + 1 / maps.shape[3] - 1 / WIDTH, y + 1 / maps.shape[2] - 1 / HEIGHT], 2)
    read = functional.grid_sample(
        maps.float(), at[:, None], padding_mode="border", align_corners=False
    )
    return read[:, :, 0].transpose(1, 2)
