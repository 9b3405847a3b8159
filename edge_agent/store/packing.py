"""A channel of a pen capture in few bytes, with nothing lost."""

import numpy as np

from edge_agent.arrays import Floats

_RAW = 255
_MOST_DECIMALS = 6


def pack(values: Floats) -> bytes:
    """Ready for zlib. Most pads write a few decimals, and then the small steps are what is kept."""
    for decimals in range(_MOST_DECIMALS + 1):
        whole = np.rint(values * 10**decimals)
        if np.abs(whole).max() < 2**53 and np.array_equal(whole / 10**decimals, values):
            steps = np.diff(whole.astype("<i8"), prepend=0)
            return bytes([decimals]) + _by_byte(((steps << 1) ^ (steps >> 63)).tobytes(), -1, 8)
    return bytes([_RAW]) + _by_byte(values.astype("<f8").tobytes(), -1, 8)


def unpack(data: bytes) -> Floats:
    decimals, words = data[0], _by_byte(data[1:], 8, -1)
    if decimals == _RAW:
        return np.frombuffer(words, "<f8")
    folded = np.frombuffer(words, "<i8")
    return np.asarray(((folded >> 1) ^ -(folded & 1)).cumsum() / 10.0**decimals)


def _by_byte(data: bytes, rows: int, columns: int) -> bytes:
    """The numbers' high bytes are nearly all alike, so they are put side by side."""
    return np.frombuffer(data, np.uint8).reshape(rows, columns).T.tobytes()
