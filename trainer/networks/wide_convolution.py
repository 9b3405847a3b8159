"""A wide convolution of stride 2, as a few dense matrix products.

The even and odd samples become channels, which leaves stride 1 and half the taps. In the
frequency domain each frequency then mixes the channels by itself. At these lengths a Fourier
matrix is quicker than an FFT, and unlike one it runs in bfloat16 and exports to ONNX.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.arrays import Floats

FEW_CHANNELS = 2  # with no more, transforming the output costs more than it saves


def convolve(layer: nn.Conv1d, signal: Tensor) -> Tensor:
    """What `layer` gives, in the signal's precision, with both as (time, batch, channels).

    The layer has stride 2, and pads by half its odd kernel.
    """
    assert layer.bias is not None
    way = _by_frequency if signal.shape[2] > FEW_CHANNELS else _directly
    return way(layer.weight.to(signal.dtype), signal) + layer.bias.to(signal.dtype)


def _directly(weight: Tensor, signal: Tensor) -> Tensor:
    size = weight.shape[2]
    padded = functional.pad(signal.permute(1, 2, 0), (size // 2, size // 2))
    return padded.unfold(2, size, 2).permute(2, 0, 1, 3).flatten(2) @ weight.flatten(1).T


def _by_frequency(weight: Tensor, signal: Tensor) -> Tensor:
    length, _, channels = signal.shape
    reach, steps = weight.shape[2] // 2, length // 2
    before = reach % 2  # so that the centre tap meets an even sample
    padded = functional.pad(weight, (before, 1 - before))
    taps = padded.permute(2, 1, 0).reshape(reach + 1, -1)
    phases = torch.unflatten(signal, 0, (steps, 2)).transpose(1, 2).flatten(1)
    # Tracing for export makes stand-ins for tensors, which must not be kept.
    place = _kept if signal.is_cuda else _placed
    of_signal, of_taps, back = place(int(steps), reach + 1, signal.device, signal.dtype)
    mixed = torch.bmm(
        torch.unflatten(of_signal @ phases, 1, (-1, 2 * channels)),
        torch.unflatten(of_taps @ taps, 1, (2 * channels, -1)),
    )
    result: Tensor = torch.unflatten(back @ mixed.flatten(1), 1, (-1, len(weight)))
    return result


def _placed(steps: int, taps: int, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
    return [torch.from_numpy(matrix).to(device, dtype) for matrix in _transforms(steps, taps)]


_kept = cache(_placed)


@cache
def _transforms(steps: int, taps: int) -> tuple[Floats, ...]:
    """With Gauss's trick, each frequency takes three real products, not four."""
    period = (steps + taps // 2) | 1  # long enough that only padding wraps around
    frequencies = np.arange(period // 2 + 1)[:, None] * (2 * np.pi / period)
    signal = np.exp(-1j * frequencies * np.arange(steps))
    kernel = np.exp(1j * frequencies * (np.arange(taps) - taps // 2))
    back = signal * np.where(frequencies, 2, 1) / period
    matrices = (
        np.vstack([signal.real + signal.imag, signal.real, signal.imag]),
        np.vstack([kernel.real, kernel.imag - kernel.real, kernel.real + kernel.imag]),
        np.vstack([back.real + back.imag, back.imag, -back.real]).T,
    )
    return tuple(np.ascontiguousarray(matrix, np.float32) for matrix in matrices)
