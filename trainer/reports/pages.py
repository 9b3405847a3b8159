"""One-file HTML pages. Text is escaped here, so callers pass it as it is."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from edge_agent.signatures.signature import Signature
from edge_agent.till.drawing import svg

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #d8dde6; text-align: left }
svg { max-width: 100%; height: auto }
figure { display: inline-block; width: 15rem; margin: .4rem; padding: .8rem;
  border: 1px solid #d8dde6; border-radius: .5rem; vertical-align: top }
figure svg { width: 100%; height: 7rem }
.accept { border: 2px solid #17803d } .review { border: 2px solid #b7791f }
.reject { border: 2px solid #c0262d }
"""


def page(title: str, *parts: str) -> bytes:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    body = "\n".join([tag("h1", title), *parts])
    return f'<!doctype html>\n<html lang="en">{head}\n{body}\n</html>\n'.encode()


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["".join(tag("th", cell) for cell in header)]
    lines += ["".join(tag("td", cell) for cell in row) for row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def figure(signature: Signature, caption: str, style: str = "") -> str:
    return f'<figure class="{escape(style)}">{svg(signature)}{tag("figcaption", caption)}</figure>'


def chart(series: Mapping[str, Sequence[float]], x_label: str, y_format: str = ".1%") -> str:
    """Values from 0 up, against 0, 1, 2... It needs no plotting library."""
    top = max(max(max(values) for values in series.values()) * 1.15, 0.01)
    last = max(max(map(len, series.values())) - 1, 1)

    def place(x: float, y: float) -> tuple[float, float]:
        return round(60 + 540 * x / last, 1), round(260 - 240 * y / top, 1)

    def text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x}" y="{y}" font-size="13" {style}>{escape(words)}</text>'

    parts = [text(330, 300, x_label)]
    for level in np.linspace(0, top, 5).tolist():
        height = place(0, level)[1]
        parts += [
            f'<path d="M60,{height}H600" stroke="#d8dde6"/>',
            text(28, height + 4, format(level, y_format)),
        ]
    parts += [text(place(x, 0)[0], 280, str(x)) for x in range(0, last + 1, -(-last // 10))]
    for row, (name, values) in enumerate(series.items()):
        colour = ("#b7791f", "#16306b")[row % 2]
        points = " ".join("{},{}".format(*place(x, y)) for x, y in enumerate(values))
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts.append(text(620, 40 + 20 * row, name, f'fill="{colour}"'))
    return f'<svg viewBox="0 0 760 310" width="760">{"".join(parts)}</svg>'
