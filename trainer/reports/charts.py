"""Charts as SVG. They use no plotting library, so the demo can draw them with no extra."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from edge_agent.arrays import Floats

_COLOURS = "#b7791f", "#16306b", "#17803d", "#c0262d", "#7b3fa0", "#0e8f9e", "#666666"
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 400, 30, 260


class Axis(NamedTuple):
    label: str
    form: str = "g"
    """The format of its numbers. With `d`, the ticks are whole."""
    ticks: Mapping[float, str] | None = None
    """By default, round numbers around the values. Values beyond the ticks lie on the edge."""


def plot(
    series: Mapping[str, tuple[Any, Any]],
    x: Axis,
    y: Axis,
    dots: bool = False,
    marks: Mapping[str, Sequence[float]] | None = None,
) -> str:
    """A line, or dots, through each series' x and y values. `marks` are upright dashed lines."""
    marks = marks or {}
    xs, ys = (np.concatenate([[], *(both[n] for both in series.values())]) for n in (0, 1))
    xs = np.concatenate([xs, *marks.values()])
    across, up = x.ticks or _round_ticks(xs, x.form), y.ticks or _round_ticks(ys, y.form)

    def place(xs: Any, ys: Any) -> tuple[Any, Any]:
        left = np.interp(xs, [min(across), max(across)], [_LEFT, _RIGHT])
        return left.round(1), np.interp(ys, [min(up), max(up)], [_BOTTOM, _TOP]).round(1)

    def text(left: float, top: float, words: str, anchor: str, colour: str = "#1c2330") -> str:
        style = f'text-anchor="{anchor}" fill="{colour}"'
        return f'<text x="{left}" y="{top}" {style}>{escape(words)}</text>'

    parts = [text((_LEFT + _RIGHT) / 2, 298, x.label, "middle"), text(0, 14, y.label, "start")]
    parts += [text(place(at, 0)[0], 278, words, "middle") for at, words in across.items()]
    for at, words in up.items():
        top = place(0, at)[1]
        parts.append(f'<path d="M{_LEFT},{top}H{_RIGHT}" stroke="#d8dde6"/>')
        parts.append(text(_LEFT - 6, top + 4, words, "end"))
    for row, (name, values) in enumerate(series.items()):
        colour = _COLOURS[row % len(_COLOURS)]
        points = [f"{left},{top}" for left, top in zip(*place(*values), strict=True)]
        path = "h0" + ("M" if dots else "L")  # a line of no length shows as a dot
        parts.append(
            f'<path d="M{path.join(points)}h0" fill="none" stroke="{colour}" '
            f'stroke-width="{2 + 2 * dots}" stroke-linecap="round"/>'
        )
        parts.append(text(_RIGHT + 12, _TOP + 4 + 18 * row, name, "start", colour))
    for row, (name, places) in enumerate(marks.items(), len(series)):
        colour = _COLOURS[row % len(_COLOURS)]
        path = "".join(f"M{left},{_TOP}V{_BOTTOM}" for left in place(places, 0)[0])
        parts.append(f'<path d="{path}" stroke="{colour}" stroke-dasharray="5 3"/>')
        parts.append(text(_RIGHT + 12, _TOP + 4 + 18 * row, f"┆ {name}", "start", colour))
    return f'<svg viewBox="0 0 570 310" width="570" font-size="12">{"".join(parts)}</svg>'


def _round_ticks(values: Floats, form: str) -> dict[float, str]:
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    least = max((high - low or abs(high) or 1) / 6, form == "d")
    power = 10 ** math.floor(math.log10(least))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= least)
    first = math.floor(low / step)
    steps = range(first, max(math.ceil(high / step), first + 1) + 1)
    return {n * step: format(n * step, form) for n in steps}
