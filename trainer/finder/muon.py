"""Muon, by Jordan and others: momentum, with all its directions made about equally strong.

It learns convolutions from fewer examples than Adam does. Torch's own takes only matrices.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM = 0.92


class Muon:
    def __init__(self, kernels: Sequence[Tensor], rate: Tensor, decay: float):
        """`rate` is on Adam's scale, and may be changed in place."""
        self._rate, self._decay = rate, decay
        self._moving = [(kernel, torch.zeros_like(kernel)) for kernel in kernels]

    @torch.no_grad()
    def step(self) -> None:
        for kernel, momentum in self._moving:
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - MOMENTUM)
            change = _evened(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
            change = change.view(kernel.shape) * (0.2 * max(change.shape) ** 0.5)
            kernel.sub_(self._rate * (change + self._decay * kernel))


def _evened(matrix: Tensor) -> Tensor:
    """With singular values near 1, by the Newton-Schulz iteration."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * square @ square - 4.775 * square) @ matrix
    return matrix
