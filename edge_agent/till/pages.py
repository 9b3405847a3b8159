"""One-file HTML pages. Text is escaped here, so callers pass it as it is."""

from collections.abc import Sequence
from html import escape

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
figcaption { overflow-wrap: anywhere }
.pair { display: inline-flex; max-width: 100%; break-inside: avoid }
.pair figure { width: 14.5rem; min-width: 0 }
section { display: inline-block; vertical-align: top; min-width: min(35rem, 100%);
  break-inside: avoid; overflow-wrap: anywhere }
section h3, section p { margin: .6rem .4rem .2rem; max-width: 33rem; font-size: 1em }
summary { cursor: pointer; font-weight: 600 }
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
    return framed(svg(signature), caption, style)


def framed(drawing: str, caption: str, style: str = "") -> str:
    return f'<figure class="{escape(style)}">{drawing}{tag("figcaption", caption)}</figure>'


def card(heading: str, figures: str, notes: Sequence[str]) -> str:
    return f"<section>{tag('h3', heading)}{figures}{tag('p', '; '.join(notes))}</section>"


def links(files: Sequence[str], current: str) -> str:
    """To the pages of one report, by number."""
    numbered = (
        f"<b>{number}</b>" if file == current else f'<a href="{escape(file)}">{number}</a>'
        for number, file in enumerate(files, 1)
    )
    return f"<nav>Pages: {' '.join(numbered)}</nav>"


def side_by_side(*figures: str) -> str:
    return f'<div class="pair">{"".join(figures)}</div>'


def folded(title: str, *parts: str) -> str:
    """A section that the reader can fold away."""
    return f"<details open>{tag('summary', title)}{''.join(parts)}</details>"
