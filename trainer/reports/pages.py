"""The parts of the trainer's pages: those that a till has, and charts."""

from collections.abc import Mapping, Sequence

from edge_agent.till.pages import figure, folded, page, side_by_side, table, tag
from trainer.reports.charts import Axis, plot

__all__ = ["chart", "figure", "folded", "page", "side_by_side", "table", "tag"]


def chart(series: Mapping[str, Sequence[float]], x_label: str, y_format: str = ".1%") -> str:
    """Values against 0, 1, 2..."""
    lines = {name: (range(len(values)), values) for name, values in series.items()}
    return plot(lines, Axis(x_label, "d"), Axis("", y_format))
