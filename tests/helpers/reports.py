"""Made-up reports, whose distances are normal with a deviation of 0.1."""

from statistics import NormalDist

import numpy as np

from broker.protocol.reports import Cell, Report, histogram
from edge_agent.guards.references import MAX_REFERENCES

_NORMAL = np.array([NormalDist(0, 0.1).inv_cdf((at + 0.5) / 100) for at in range(100)])


def around(*middles, people=2):
    """Equal shares around each middle."""
    return histogram([np.concatenate([middle + _NORMAL for middle in middles])] * people)


def report(kinds, genuine=(-0.5,), forged=(0.0,), strangers=(0.5,), hurried=None, **more):
    people = more.get("people", 2)
    ways = [around(*way, people=people) for way in (forged, hurried) if way]
    own, others = around(*genuine, people=people), around(*strangers, people=people)
    counts = range(1, MAX_REFERENCES + 1)
    cells = [Cell(kind, count, own, others, ways) for kind in kinds for count in counts]
    return Report(more.get("basis", "a" * 16), cells)


def share_within(distance, middle):
    return NormalDist(middle, 0.1).cdf(distance)
