"""Four bits for each value of a tensor."""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from broker.protocol.messages import MAX_BLOB_BYTES

Tensor = NDArray[np.floating[Any]]

BLOCK = 128
"""Values that share a scale."""
_TOP = 7.5  # sixteen levels, from -7.5 to 7.5
_LEVELS = np.arange(16, dtype=np.float32) - _TOP
# For each byte, its two levels as one 64-bit item: a single lookup then unpacks both.
_PAIRS = np.column_stack([np.tile(_LEVELS, 16), np.repeat(_LEVELS, 16)]).view(np.uint64)[:, 0]


class Quantised(Struct, frozen=True):
    shape: Annotated[list[Annotated[int, Meta(ge=1, le=MAX_BLOB_BYTES)]], Meta(max_length=8)]
    scales: bytes
    """A little-endian float32 for each block."""
    codes: bytes
    """Two values in each byte, the low half first. The last block is padded."""

    def __post_init__(self) -> None:
        blocks = -(-math.prod(self.shape) // BLOCK)
        if (len(self.scales), len(self.codes)) != (4 * blocks, blocks * BLOCK // 2):
            raise ValueError("a quantised tensor does not fit its shape")

    def values(self) -> Tensor:
        levels = _PAIRS.take(np.frombuffer(self.codes, np.uint8)).view(np.float32)
        blocks = levels.reshape(-1, BLOCK)
        with np.errstate(all="ignore"):  # what is not finite is refused later, by name
            blocks *= np.frombuffer(self.scales, "<f4")[:, None]
        return levels[: math.prod(self.shape)].reshape(self.shape)

    def times(self, factor: float) -> "Quantised":
        scales = np.frombuffer(self.scales, "<f4") * factor
        return Quantised(self.shape, scales.astype("<f4").tobytes(), self.codes)


def quantise(tensor: Tensor) -> Quantised:
    blocks = np.zeros((-(-tensor.size // BLOCK), BLOCK), np.float32)
    blocks.reshape(-1)[: tensor.size] = tensor.reshape(-1)
    scales = np.abs(blocks).max(axis=1, keepdims=True) / np.float32(_TOP)
    with np.errstate(all="ignore"):
        blocks /= np.maximum(scales, np.finfo(np.float32).tiny)
        blocks += _TOP + 0.5
        pairs = blocks.astype(np.uint8).view("<u2")
    codes = (pairs | pairs >> 4).astype(np.uint8)
    return Quantised(list(tensor.shape), scales.astype("<f4").tobytes(), codes.tobytes())
