"""Pair the steps of two embeddings. How is up to the release's graphs, which run on the CPU."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge_agent.arrays import Floats, Ints
from edge_agent.release.runtime import Graph


class Aligner:
    def __init__(self, graphs: Mapping[str, bytes]):
        self._align, self._gaps = Graph(graphs["align"]), Graph(graphs["gaps"])

    def align(self, first: Floats, second: Floats) -> tuple[float, Ints]:
        """The gap, which is the mean cost of the paired steps, and the (2, length) pairs."""
        gap, path = self._align.run({"first": first, "second": second})
        return float(gap), path

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats:
        if not references:
            return np.empty(0)
        longest = max(map(len, references))
        stacked = np.empty((len(references), longest, query.shape[1]), np.float32)
        shares = np.empty((len(references), longest + len(query)), np.float32)
        for rows, share, reference in zip(stacked, shares, references, strict=True):
            # Repeats of the last step change no nearest neighbour, and count for nothing.
            count = len(reference)
            rows[:count], rows[count:] = reference, reference[-1]
            share[:], share[count:longest] = 1 / (count + len(query)), 0
        (gaps,) = self._gaps.run({"references": stacked, "query": query, "shares": shares})
        return np.asarray(gaps, float)
