"""Matplotlib figures, for the one-file pages."""

import io

from matplotlib.figure import Figure


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()[text.getvalue().index("<svg") :]
