"""A line's points and directions in few bytes. Only the lines that are worth a fit are unpacked.

The points are evenly spaced, so their directions foretell them, and only the misses are kept.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.guards.replay.line import POINTS, Line

_UNIT = 256  # steps to a radius
_DIRECTIONS = np.exp(2j * np.pi * np.arange(256) / 256).astype(np.complex64)
_HALF_STEPS = np.rint(128 * _DIRECTIONS[:, None].view(np.float32)).astype(np.int32)
_WINDOW = -9  # the least, and with no header
_BYTES = 5 * POINTS  # a direction, and two bytes for each coordinate's miss


def pack(line: Line) -> bytes:
    angles = np.rint(np.angle(line.directions) * (128 / np.pi)).astype(int).astype(np.uint8)
    misses = np.rint(line.points[:, None].view(np.float32) * _UNIT).astype(np.int16)
    misses[1:] -= misses[:-1] + _foretold(angles, np.float32(line.length))
    angles[1:] -= angles[:-1]
    # Shifted, so that a small miss either way has a high byte of 0.
    by_byte = (misses + 128).astype("<i2").view(np.uint8).reshape(-1, 2).T
    packer = zlib.compressobj(wbits=_WINDOW, memLevel=5, strategy=zlib.Z_RLE)
    turns = packer.compress(angles.data) + packer.flush(zlib.Z_BLOCK)  # in a code of their own
    return turns + packer.compress(by_byte.tobytes()) + packer.flush()


def unpack(inks: Sequence[bytes], lengths: Floats) -> tuple[Complexes, Complexes]:
    """For each line, its points and their directions."""
    data = b"".join([zlib.decompress(ink, _WINDOW, _BYTES) for ink in inks])
    rows = np.frombuffer(data, np.uint8).reshape(len(inks), _BYTES)
    angles = rows[:, :POINTS].cumsum(axis=1, dtype=np.uint8)
    low, high = rows[:, POINTS:].reshape(len(inks), 2, POINTS, 2).swapaxes(0, 1)
    steps = high.view(np.int8) * np.float32(256) + low - 128
    steps[:, 1:] += _foretold(angles, lengths[:, None, None])
    return steps.view(np.complex64)[..., 0].cumsum(axis=1) * (1 / _UNIT), _DIRECTIONS.take(angles)


def is_ink(data: bytes) -> bool:
    reader = zlib.decompressobj(_WINDOW)
    try:
        size = len(reader.decompress(data, _BYTES + 1))
    except zlib.error:
        return False
    return size == _BYTES and reader.eof and reader.unused_data in (b"", b"\0")


def _foretold(angles: Ints, length: Floats | np.float32) -> Ints:
    """The steps from each point to the next. In whole numbers, so that all machines agree."""
    halves = _HALF_STEPS.take(angles, axis=0)
    spacing = np.rint(length * (_UNIT / POINTS)).astype(np.int32)
    steps: Ints = (halves[..., 1:, :] + halves[..., :-1, :]) * spacing + 128 >> 8
    return steps
