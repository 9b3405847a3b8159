"""A column that says what the pen is doing: a flag such as `pen_down`, or events."""

import re
from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Bools, Floats
from edge_agent.capture.lifts import after_lifts
from edge_agent.errors import CaptureError

_WORDS = {
    "1": ("1", "1.0", "true", "yes", "y", "on", "contact"),
    "0": ("0", "0.0", "false", "no", "n", "off"),
    "2": ("2", "2.0"),
    "down": ("down", "start", "begin", "began", "press", "pressed"),
    "move": ("move", "moved", "drag", "dragged", "stationary"),
    "up": ("up", "end", "ended", "release", "released", "cancel", "cancelled"),
    "hover": ("hover", "hovermove", "air"),
    "tap": ("tap",),
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words}
_DECORATION = re.compile(r"^(\w+\.(?=[a-z]))?(pointer|mouse|touch|action|pen)?|[_ -]")


def read_state(cells: Sequence[object], role: str, xy: Floats) -> tuple[Bools, Bools] | None:
    """The points on the pad and those that start a stroke, or None if the column does not say.

    `role` is `down` or `up` if the heading tells what a 1 means, and otherwise `state`.
    """
    written = list(map(str, cells))
    meaning = {cell: _MEANINGS.get(_DECORATION.sub("", cell.lower())) for cell in set(written)}
    found = set(meaning.values())
    if len(found) == 1 and (role == "state" or None not in found or len(meaning) == 1):
        return None
    if None in found:
        if role == "state" and found <= {None, "0", "1", "2"}:
            return None  # it counts something else
        unknown = next(cell for cell in written if meaning[cell] is None)
        raise CaptureError(f"the pen's state is {unknown[:40]!r}, which is neither down nor up")
    states = np.array([meaning[cell] for cell in written])
    if found == {"0", "1"}:
        return _flags(states == ("0" if role == "up" else "1"), role, xy)
    if found == {"0", "1", "2"} and states[0] == "0" and np.mean(states == "2") > 0.5:
        return _events(states == "0", states == "1", states == "")  # Android's MotionEvent
    if found == {"tap", "move"}:
        return _taps(states == "tap", xy)
    if found <= {"down", "up", "hover"}:
        return _flags(states == "down", "down", xy)
    if found <= {"down", "move", "up", "hover"}:
        return _events(states == "down", states == "up", states == "hover")
    raise CaptureError(
        f"the pen's states {', '.join(sorted(meaning)[:6])} do not say when it touches the pad; "
        "give pen_down as 1 or 0"
    )


def _flags(down: Bools, role: str, xy: Floats) -> tuple[Bools, Bools]:
    if role == "state" and down.mean() < 0.4:
        raise CaptureError(
            "the pen's state is mostly 0, which may mean down or up; name it pen_down or pen_up"
        )
    if down[0] and not (down[1:] & down[:-1]).any():
        return np.ones_like(down), down  # set only as the pen lands
    if role == "state" and not down[0] and down[1]:
        still = (xy[1:] == xy[:-1]).all(axis=1) | down[1:] | down[:-1]
        if (np.append(still, False) | np.append(False, still)).all():
            return _taps(~down, xy)  # no 0 is in the air: each opens or closes a stroke
    return down, after_lifts(~down)


def _events(down: Bools, up: Bools, hover: Bools) -> tuple[Bools, Bools]:
    """A mouse also moves between an up and the next down."""
    order = np.arange(len(down))
    last_down, last_up = (np.maximum.accumulate(np.where(e, order, -1)) for e in (down, up))
    keep = last_down > np.append(-1, last_up[:-1]) if down.any() else np.ones_like(down)
    return keep & ~hover, down | after_lifts(up | hover)


def _taps(tap: Bools, xy: Floats) -> tuple[Bools, Bools]:
    """Flutter's pads write a tap at both ends of a stroke, and two for a dot."""
    closes = np.append(False, ~tap[:-1] | (xy[1:] == xy[:-1]).all(axis=1))
    opens = np.append(~tap[1:], False)
    return np.ones_like(tap), tap & (opens | ~closes)
