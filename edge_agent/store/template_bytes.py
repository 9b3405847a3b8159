"""A template in few bytes. Its embeddings and profiles are rounded to 8 bits."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import msgspec
import numpy as np
from msgspec import Struct

from edge_agent.arrays import Floats
from edge_agent.matchers.matcher import Template


class _Rows(Struct, array_like=True):
    """Arrays of one width, end to end."""

    counts: list[int]
    levels: bytes
    scales: bytes


class _Template(Struct, array_like=True):
    embeddings: _Rows
    profiles: _Rows | None
    fit: bytes
    sketch: bytes


_TEMPLATES = msgspec.msgpack.Decoder(_Template)


def dump_template(template: Template) -> bytes:
    embeddings = _rounded(template.embeddings, axis=1)
    profiles = _rounded(template.profiles, axis=0) if template.profiles else None
    fit, sketch = template.fit.astype("<f8").tobytes(), template.sketch.astype("<f2").tobytes()
    return msgspec.msgpack.encode(_Template(embeddings, profiles, fit, sketch))


def load_template(data: bytes) -> Template:
    held = _TEMPLATES.decode(data)
    fit, sketch = np.frombuffer(held.fit, "<f8"), np.frombuffer(held.sketch, "<f2").astype(float)
    profiles = _arrays(held.profiles, axis=0) if held.profiles else []
    return Template(_arrays(held.embeddings, axis=1), fit, profiles, sketch)


def _rounded(arrays: Sequence[Floats], axis: int) -> _Rows:
    """Each row, or for axis 0 each column, keeps its length. A gap takes that length as given."""
    values = np.concatenate(arrays, dtype=float)
    levels = np.rint(127 * values / (np.abs(values).max(axis, keepdims=True, initial=0) + 1e-30))
    length, rounded = (np.linalg.norm(array, axis=axis) for array in (values, levels))
    scales = (length / np.maximum(rounded, 1)).astype("<f4")
    return _Rows(list(map(len, arrays)), levels.astype("i1").tobytes(), scales.tobytes())


def _arrays(held: _Rows, axis: int) -> list[Floats]:
    shape = (sum(held.counts), -1) if axis else (-1, len(held.scales) // 4)  # there may be no rows
    values = np.frombuffer(held.levels, "i1").astype(np.float32).reshape(shape)
    values *= np.frombuffer(held.scales, "<f4").reshape((-1, 1) if axis else -1)
    return [values[start:end] for start, end in pairwise(accumulate(held.counts, initial=0))]
