"""Random changes to a batch of plates, made on the device that trains.

Within an episode, one large warp makes a new writer of all its signatures. Each then gets a pen
and a scanner of its own, so that the network cannot tell a forger by theirs.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from edge_agent.augment.image_changes import TWO_LEVEL_PICTURES, TWO_LEVEL_WRITERS
from edge_agent.features.image.plate import HEIGHT, WIDTH

MIRRORED = 0.35  # along each axis
_COARSE = HEIGHT // 8, WIDTH // 8


class Dice:
    """Random numbers for each episode of a batch, or for each of its pictures."""

    def __init__(self, seed: int, episodes: int, size: int, device: str):
        self._generator = torch.Generator(device).manual_seed(seed)
        self._episodes, self._size, self._device = episodes, size, device

    def normal(self, *shape: int, shared: bool = False) -> Tensor:
        return self._thrown(torch.randn, shape, shared)

    def uniform(self, *shape: int, shared: bool = False) -> Tensor:
        return self._thrown(torch.rand, shape, shared)

    def _thrown(self, draw: Callable[..., Tensor], shape: tuple[int, ...], shared: bool) -> Tensor:
        size = self._episodes, 1 if shared else self._size, *shape
        values = draw(size, generator=self._generator, device=self._device)
        return values.expand(-1, self._size, *shape).flatten(0, 1)


def changed(planes: Tensor, poses: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    mirrors = torch.where(dice.uniform(2, shared=True) < MIRRORED, -1.0, 1.0)
    warped = functional.grid_sample(planes, _warp(mirrors, dice), "bicubic", align_corners=True)
    poses = torch.stack([poses[:, 0], poses[:, 1] * mirrors.prod(1)], 1)
    poses = poses + 0.35 * dice.normal(2, shared=True) + 0.1 * dice.normal(2)
    return _other_pen(warped.bfloat16() if planes.is_cuda else warped, dice).float(), poses


def _warp(mirrors: Tensor, dice: Dice) -> Tensor:
    eye = torch.eye(2, device=mirrors.device)
    linear = dice.normal(2, 2, shared=True) * (0.12 - 0.06 * eye) + 0.02 * dice.normal(2, 2)
    matrices = functional.pad(torch.diag_embed(mirrors) + linear, (0, 1))
    grid = functional.affine_grid(matrices, [len(mirrors), 1, *_COARSE], align_corners=True)
    bends = 0.05 * dice.normal(2, 3, 5, shared=True) + 0.012 * dice.normal(2, 3, 5)
    bends = functional.interpolate(bends, _COARSE, mode="bicubic", align_corners=True)
    coarse = grid.permute(0, 3, 1, 2) + bends
    fine: Tensor = functional.interpolate(
        coarse, (HEIGHT, WIDTH), mode="bilinear", align_corners=True
    )
    return fine.permute(0, 2, 3, 1)


def _other_pen(planes: Tensor, dice: Dice) -> Tensor:
    """Thicker or thinner, blurred, with gaps, and with more, less or no shading."""

    def draw(shared: bool = False) -> Tensor:
        return dice.uniform(1, 1, 1, shared=shared).to(planes.dtype)

    cover = planes[:, :1].clamp(0, 1)
    shaded = planes[:, 1:].clamp(-2 * cover, 2 * cover)
    soft, width = _blurred(cover), (2 * draw() - 1) * (draw() < 0.8)
    thicker, blur = (3 * width).clamp(0, 1), draw() * (draw() < 0.4)
    line = torch.lerp(cover, (soft * (1 + 4 * width.clamp(min=0))).clamp(max=1), thicker)
    line = torch.lerp(line, cover * soft * soft, (-width).clamp(min=0))
    line = torch.lerp(line, _blurred(line), blur * (draw() < 0.5))
    whole = dice.uniform(1, HEIGHT // 4, WIDTH // 4) > 0.04 * (draw() < 0.2)
    line = line * functional.interpolate(whole.to(line.dtype), scale_factor=4)

    shade = torch.lerp(
        shaded / (cover + 0.02), _blurred(shaded) / (soft + 0.02), torch.maximum(blur, thicker)
    )
    grey = (draw() > TWO_LEVEL_PICTURES) & (draw(shared=True) > TWO_LEVEL_WRITERS)
    return torch.cat([line, line * shade * ((0.6 + 0.7 * draw()) * grey)], 1)


def _blurred(maps: Tensor) -> Tensor:
    padded = functional.pad(maps, (1, 1, 1, 1))
    across = padded[..., :-2] + 2 * padded[..., 1:-1] + padded[..., 2:]
    return (across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]) / 16
