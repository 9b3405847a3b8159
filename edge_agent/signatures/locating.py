"""From the locator's answer for each cell of a page, to a box for each signature."""

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.signatures.boxes import Box

MOST = 8
_VOTERS = 3  # the surest cells, whose mean is a box's confidence


def located(answers: Floats, shape: tuple[int, ...], least: float) -> list[tuple[Box, float]]:
    """Boxes in a picture of this shape, each with a confidence of at least `least`, best first."""
    chances = chance_of(answers[0])
    ys, xs = np.nonzero(chances > least / 4)
    order = np.argsort(-chances[ys, xs])
    ys, xs = ys[order], xs[order]
    votes, middles = chances[ys, xs], np.column_stack([xs, ys]) + 0.5
    reaches = np.exp(answers[1:, ys, xs].T.clip(max=5))
    edges = np.hstack([middles - reaches[:, :2], middles + reaches[:, 2:]])
    boxes = []
    while len(votes) and votes[0] >= least:
        shared = np.minimum(edges[:, 2:], edges[0, 2:]) - np.maximum(edges[:, :2], edges[0, :2])
        areas = (edges[:, 2:] - edges[:, :2]).prod(axis=1)
        same = shared.clip(0).prod(axis=1) > 0.4 * np.minimum(areas, areas[0])
        same[0] = True
        mean = np.average(edges[same], axis=0, weights=votes[same] ** 2)
        shares = (mean.reshape(2, 2) / chances.shape[::-1]).ravel()
        boxes.append((_upright(shares, shape), float(votes[same][:_VOTERS].sum()) / _VOTERS))
        votes, edges = votes[~same], edges[~same]
    return sorted((box for box in boxes if box[1] >= least), key=lambda box: -box[1])[:MOST]


def chance_of(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _upright(shares: Floats, shape: tuple[int, ...]) -> Box:
    """A tall picture was viewed on its side."""
    (left, top, right, bottom), (height, width) = shares.tolist(), shape
    if height > width:
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return Box.within(shape, left * width, top * height, right * width, bottom * height)
