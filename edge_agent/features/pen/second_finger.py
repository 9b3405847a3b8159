"""Find the points at which a stroke left the pen for another touch. Lengths are in radii."""

from itertools import pairwise

import numpy as np

from edge_agent.arrays import Bools, Complexes, Ints
from edge_agent.features.pen.path import USUAL_STEPS, Path, extents

JUMP = 0.3
SUDDEN = 3.0
"""A jump is this many times as long as the pen's steps beside it."""
CHANGES = 10.0
"""And this many times the usual change from step to step, which is large in a sparse path."""
CLOCKED_JUMP = 1.5
"""No pen goes this far in one tick of a pad's clock, however sparse the path."""

RESTING = 0.25
FEW_POINTS = 6
BRIEF = 0.15
"""The share of all points that a moving finger may take, if the stroke then goes on."""


def second_finger(path: Path) -> Bools:
    strays = np.zeros(len(path.points), bool)
    if not (jumps := jumps_in(path)).any():
        return strays
    for stroke in np.unique(path.lasts.searchsorted(np.flatnonzero(jumps))):
        first, last = path.firsts[stroke], path.lasts[stroke]
        landings = first + 1 + np.flatnonzero(jumps[first:last])
        tracks = _tracks(path.points, [first, *landings, last + 1])
        sizes = [extents(path.points[track], np.array([0]))[0] / path.radius for track in tracks]
        pen = tracks[int(np.argmax(sizes))]
        resting = min(RESTING, path.lengths[first:last].max() / path.radius / SUDDEN)
        for track, size in zip(tracks, sizes, strict=True):
            brief = len(track) < BRIEF * len(strays) and pen[0] < track[0] < pen[-1]
            # What is left is writing, from a pad that does not report its lifts.
            strays[track] = track is not pen and (
                size < resting or brief or len(track) <= FEW_POINTS
            )
    return strays


def jumps_in(path: Path) -> Bools:
    """The steps that are too long for the pen, and that it neither led up to nor carried on."""
    steps, lengths, signature = path.steps, path.lengths, path.signature
    limit = max(JUMP * path.radius, USUAL_STEPS * path.usual_step)
    long: Bools = lengths > limit
    if not long.any():
        return long
    calm = np.pad(lengths * ~long, 1)
    changes = np.abs(np.diff(steps))[(calm[1:-2] > 0) & (calm[2:-1] > 0)]
    rough = CHANGES * float(np.quantile(changes, 0.75)) if len(changes) else 0.0
    if signature.time is not None and signature.has_time:
        waits = np.abs(np.diff(signature.time))
        ticks = np.maximum(waits / (1.5 * np.median(waits[waits > 0])), 1)
        long = lengths > max(limit, min(rough, CLOCKED_JUMP * path.radius)) * ticks
    else:
        long &= lengths > rough
    onward = np.pad((steps[1:] * steps[:-1].conj()).real, 1)
    long &= lengths > SUDDEN * np.maximum(calm[:-2], calm[2:])
    return long & (np.maximum(onward[1:], onward[:-1]) < 0.4 * lengths**2)


def _tracks(points: Complexes, edges: list[int]) -> list[Ints]:
    """A stroke's points by the touch that made them. A jump may return to a recent touch."""
    tracks: list[list[int]] = []
    for start, end in pairwise(edges):
        gaps = [abs(points[start] - points[track[-1]]) for track in tracks[-4:]]
        if gaps and min(gaps) < 0.6 * gaps[-1]:
            tracks.append(tracks.pop(gaps.index(min(gaps)) - len(gaps)))
        else:
            tracks.append([])
        tracks[-1] += range(start, end)
    return [np.array(track) for track in tracks]
