"""Plain DTW on standardised kinematic channels: what a network has to beat."""

from collections.abc import Sequence

import numpy as np
from dtaidistance import dtw_ndim

from edge_agent.arrays import Floats
from edge_agent.features.pen.resampling import OVERSAMPLING, resample
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature

MAX_POINTS = 1000  # longer captures are thinned, or a slow forgery would take seconds


class PlainDtw:
    def embed(self, signatures: Sequence[PenSignature], kind: Kind) -> list[Floats]:
        return [channels(signature, kind) for signature in signatures]

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats:
        return np.array(
            [
                dtw_ndim.distance_fast(r, query, inner_dist="euclidean") / (len(r) + len(query))
                for r in references
            ]
        )


def channels(signature: PenSignature, kind: Kind) -> Floats:
    """(points, 11), and pressure as a twelfth where `kind` has it. At most about 100 Hz."""
    if kind is Kind.SHAPE:
        position = resample(signature, kind).position[:: 2 * OVERSAMPLING]
        x, y, every = position.real, position.imag, 1
    else:
        interval = 1000 / (signature.rate or 100)
        if signature.time is not None and signature.has_time:
            interval = max(float(signature.time[4] - signature.time[0]) / 4, 1.0)
        every = max(round(10 / interval) if len(signature.xy) > 50 else 1, 1)
        every = max(every, -(-len(signature.xy) // MAX_POINTS))
        x, y = signature.xy[::every].T
    vx, vy = np.gradient(x), np.gradient(y)
    speed, angle = np.hypot(vx, vy), np.arctan2(vy, vx)
    push, turn = np.gradient(speed), np.gradient(np.unwrap(angle))
    columns = [x, y, vx, vy, speed, np.cos(angle), np.sin(angle), push, turn, speed * turn]
    columns.append(np.hypot(push, speed * turn))
    if kind is Kind.PRESSURE and signature.pressure is not None:
        columns.append(signature.pressure[::every])
    stacked = np.column_stack(columns)
    standardised: Floats = (stacked - stacked.mean(axis=0)) / (stacked.std(axis=0) + 1e-9)
    return standardised
