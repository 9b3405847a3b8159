import math
from xml.etree import ElementTree

import pytest

from trainer.reports.charts import Axis, plot


def test_values_lie_at_their_ticks_and_names_stay_text():
    svg = ElementTree.fromstring(plot({"<b>": ([0, 4], [10, 30])}, Axis("x", "d"), Axis("y")))
    at = {text.text: text.attrib for text in svg.findall("text")}
    left, top = svg.findall("path")[-1].get("d").split("L")[-1].removesuffix("h0").split(",")
    assert (float(left), float(top) + 4) == (float(at["4"]["x"]), float(at["30"]["y"]))
    assert "<b>" in at


@pytest.mark.parametrize("values", [[], [0], [0.5, 0.5], [math.nan, 0.2]])
def test_a_series_with_no_range_still_gets_its_axes(values):
    drawn = plot({"line": (range(len(values)), values)}, Axis("x", "d"), Axis("y"))
    assert len(ElementTree.fromstring(drawn).findall("path")) >= 3  # two rules, and the line
