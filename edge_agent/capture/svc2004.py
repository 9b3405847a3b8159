"""SVC2004: a point count, then x, y, time and button, and in Task 2 two angles and pressure."""

from edge_agent.capture import table
from edge_agent.errors import CaptureError
from edge_agent.signatures.pen import PenSignature

NAME = "svc2004"


def recognise(data: bytes) -> bool:
    return table.integer_widths(data) in ([1, 4], [1, 7])


def decode(data: bytes) -> PenSignature:
    count, *lines = table.lines_of(data.lstrip())
    if not count.strip().isdecimal() or len(count) > 20:
        raise CaptureError("an SVC2004 file has a point count on its first line")
    rows = table.matrix(lines, widths=(4, 7))
    if int(count) != len(rows):
        raise CaptureError(f"the file promises {int(count)} points and holds {len(rows)}")
    # Only the button's lowest bit is the tip; the others are the pen's side buttons.
    starts = rows[:, 3] % 2 == 0
    pressure = rows[:, 6] if rows.shape[1] == 7 else None
    return PenSignature(rows[:, :2], starts, rows[:, 2], pressure, y_up=True)
