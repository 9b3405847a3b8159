"""SigComp2011's .HWR: x, y and pressure at a fixed 200 Hz, with pressure 0 while hovering."""

import numpy as np

from edge_agent.capture import table
from edge_agent.signatures.pen import PenSignature

NAME = "hwr"
INTERVAL_MS = 5.0


def recognise(data: bytes) -> bool:
    """Three bare columns, unless the third hardly ever falls: that would be a clock."""
    if table.integer_widths(data) != [3, 3]:
        return False
    changes = np.diff(table.matrix(table.lines_of(data), widths=(3,))[:, 2])
    return bool(np.count_nonzero(changes < 0) > 0.05 * np.count_nonzero(changes))


def decode(data: bytes) -> PenSignature:
    rows = table.matrix(table.lines_of(data), widths=(3,))
    down, starts = table.touching(rows[:, 2])
    time = np.flatnonzero(down) * INTERVAL_MS
    return PenSignature(rows[down, :2], starts[down], time, rows[down, 2], y_up=True)
