"""The finder's three networks. Each reads (batch, 1, height, width) of darkness, from 0 to 1."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.signatures.views import CELL, CLOSE_UP, GLANCE, PAGE, View

_bce = functional.binary_cross_entropy_with_logits


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - stride + 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _levelled(darkness: Tensor) -> Tensor:
    """Pencil looks like ink, and a faint line still shows."""
    return torch.sqrt(darkness / (darkness.amax((2, 3), keepdim=True) + 0.1) + 0.01) - 0.1


class _Residual(nn.Module):
    def __init__(self, width: int, depth: int):
        super().__init__()
        self.layers = nn.Sequential(*(_layer(width, width) for _ in range(depth)))

    def forward(self, maps: Tensor) -> Any:
        return maps + self.layers(maps)


class _UNet(nn.Module):
    """Down through `widths`, halving each time, and up again through `rises` of them."""

    def __init__(self, view: View, stride: int, widths: tuple[int, ...], rises: int):
        super().__init__()
        steps = [_layer(1, widths[0], stride + 2, stride)]
        steps += [_layer(wide, wider, stride=2) for wide, wider in pairwise(widths)]
        self.down = nn.ModuleList(
            nn.Sequential(step, _Residual(width, 1 + (level > 1)))
            for level, (step, width) in enumerate(zip(steps, widths, strict=True))
        )
        coarsest = stride * 2 ** (len(widths) - 1)
        # Where on the page a mark lies, and what else is there, tell a payee from a signature.
        self.place = nn.Parameter(
            torch.zeros(widths[-1], view.height // coarsest, view.width // coarsest)
        )
        self.whole = nn.Conv2d(widths[-1], widths[-1], 1)
        back = list(pairwise(widths[::-1]))[:rises]
        self.narrow = nn.ModuleList(nn.Conv2d(wider, wide, 1) for wider, wide in back)
        self.up = nn.ModuleList(_layer(wide, wide) for _, wide in back)

    def forward(self, darkness: Tensor) -> Any:
        levels = [_levelled(darkness)]
        for down in self.down:
            levels.append(down(levels[-1]))
        maps = functional.relu(levels.pop() + self.place)
        maps = maps + self.whole(maps.mean((2, 3), keepdim=True))
        for narrow, up in zip(self.narrow, self.up, strict=True):
            maps = up(functional.interpolate(narrow(maps), scale_factor=2.0) + levels.pop())
        return maps


class Network(nn.Module):
    VIEW: View
    SHARE = 1
    """Batches that it reads in each step."""

    def loss(self, answers: Tensor, truth: Tensor) -> Tensor:
        raise NotImplementedError

    def moved(self, truth: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
        """The truth about views that `reframed` has changed."""
        raise NotImplementedError


def reframed(maps: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
    """Each place shows what lay at `zoom * place + shift`. Places run from -1 to 1."""
    height, width = maps.shape[2:]
    xs, ys = (_centres(side, maps) * 2 - 1 for side in (width, height))
    across = (xs * zoom[:, :1] + shift[:, :1])[:, None, :]
    down = (ys * zoom[:, 1:] + shift[:, 1:])[:, :, None]
    grid = torch.stack([part.expand(-1, height, width) for part in (across, down)], dim=3)
    return functional.grid_sample(maps, grid, align_corners=False)


def _centres(count: int, like: Tensor) -> Tensor:
    return (torch.arange(count, device=like.device) + 0.5) / count


class Glance(Network):
    """(batch, rows, columns): for each cell, the logit that it shows more than a signature."""

    VIEW = GLANCE
    SHARE = 4

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _layer(1, 16, 6, 4),
            _layer(16, 32, stride=2),
            _Residual(32, 1),
            _layer(32, 48, stride=2),
            _Residual(48, 2),
            nn.Conv2d(48, 1, 1),
        )

    def forward(self, darkness: Tensor) -> Any:
        return self.layers(_levelled(darkness))[:, 0] - 2

    def moved(self, truth: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
        return torch.cat([reframed(truth[:, :1], zoom, shift), truth[:, 1:]], dim=1)

    def loss(self, answers: Tensor, truth: Tensor) -> Tensor:
        marked = functional.adaptive_max_pool2d(truth[:, 0], tuple(answers.shape[1:]))
        return 4 * _bce(answers, marked) + _bce(-answers.amax((1, 2)), truth[:, 1, 0, 0])


class Locator(Network):
    """(batch, 5, rows, columns). For each cell: the logit that it is in the middle of a signature,
    and the logarithms of its distances in cells to that one's left, top, right and bottom.
    """

    VIEW = PAGE

    def __init__(self) -> None:
        super().__init__()
        self.body = _UNet(PAGE, CELL // 2, (16, 40, 64, 80, 80), rises=3)
        self.head = nn.Conv2d(40, 5, 1)
        self.head.bias = nn.Parameter(torch.tensor([-5.0, 1.5, 1.5, 1.5, 1.5]))

    def forward(self, darkness: Tensor) -> Any:
        return self.head(self.body(darkness))

    def moved(self, truth: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
        corners = (torch.unflatten(truth, 2, (2, 2)) * 2 - 1 - shift[:, None, None]) / zoom[
            :, None, None
        ]
        return (torch.cat(corners.aminmax(dim=2), dim=2).clamp(-1, 1) + 1) / 2

    def loss(self, answers: Tensor, truth: Tensor) -> Tensor:
        rows, columns = answers.shape[2:]
        left, top, right, bottom = truth[..., None, None].unbind(2)
        xs, ys = _centres(columns, truth), _centres(rows, truth)[:, None]
        sides = (
            (xs - left) * columns,
            (ys - top) * rows,
            (right - xs) * columns,
            (bottom - ys) * rows,
        )
        reaches = torch.stack(
            [side.expand(-1, -1, rows, columns) for side in sides], dim=2
        )  # batch, box, side, row, column
        before, after = reaches[:, :, :2], reaches[:, :, 2:]
        # 0 at a box's middle, and 1 at its edge.
        off = ((before - after).abs() / (before + after).clamp(min=2.2)).amax(2)
        off, nearest = off.masked_fill((right <= left) | (bottom <= top), 9).min(
            dim=1, keepdim=True
        )
        wanted = reaches.take_along_dim(nearest[:, :, None], dim=1)[:, 0].clamp(min=0.1)
        middle, inside = (off[:, 0] < 0.5).float(), (off[:, 0] < 0.9).float()
        area = (wanted[:, :2] + wanted[:, 2:]).prod(1)
        weight = (80 / area.clamp(min=20)).sqrt()  # or large signatures would count for all

        logits, given = answers[:, 0], answers[:, 1:].clamp(max=5).exp()
        missed = (logits.sigmoid() - middle).abs()
        found = _bce(logits, middle, middle * weight + 1 - inside, reduction="none") * missed
        least = torch.minimum(given, wanted)
        shared = (least[:, :2] + least[:, 2:]).prod(1)
        overlap = shared / ((given[:, :2] + given[:, 2:]).prod(1) + area - shared)
        framed = -overlap.clamp(min=1e-4).log() * (middle + 0.3 * inside) * weight
        return (found + framed).sum() / (20 * len(answers))


class Cleaner(Network):
    """(batch, 3, height, width), as logits: that a pixel is the signature's, how dark its ink is
    there, and that something else is there, or there too.
    """

    VIEW = CLOSE_UP

    def __init__(self) -> None:
        super().__init__()
        self.body = _UNet(CLOSE_UP, 2, (16, 32, 48, 64, 64), rises=4)
        self.head = nn.Conv2d(16, 12, 1)
        self.head.bias = nn.Parameter(torch.full((12,), -2.5))

    def forward(self, darkness: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(self.body(darkness)), 2)

    def moved(self, truth: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
        return reframed(truth / 255, zoom, shift)

    def loss(self, answers: Tensor, truth: Tensor) -> Tensor:
        ink, marks = truth.unbind(1)
        # Ink reaches a little past its strokes, so that the picture itself gives their edges.
        near = ink > 0.2
        for axis in (1, 2):
            near = near | near.roll(1, axis) | near.roll(-1, axis)
        near = near.float()
        wanted = torch.stack([near, ink, (marks * 3).clamp(max=1)], dim=1)
        hard = 1 + 3 * (marks > 0.15) + near
        losses = _bce(answers, wanted, hard[:, None], reduction="none").mean((0, 2, 3))
        kept = answers[:, 0].sigmoid()
        dice = (2 * (kept * near).sum((1, 2)) + 200) / ((kept + near).sum((1, 2)) + 200)
        return 6 * losses[0] + 3 * losses[1] + losses[2] / 2 + (1 - dice).mean()


def new_networks(seed: int = 0) -> dict[str, Network]:
    torch.manual_seed(seed)
    return {"glance": Glance(), "locator": Locator(), "cleaner": Cleaner()}
