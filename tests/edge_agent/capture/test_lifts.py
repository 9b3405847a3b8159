import json
from dataclasses import replace

import numpy as np
import pytest

from edge_agent import CaptureError, PenSignature, decode_signature
from edge_agent.capture.lifts import without_lift_marks
from tests.helpers.encoders import DRAWINGS
from tests.helpers.support import writer

STROKES = [
    [[40 + 90 * n + 4 * step, 30 + step * step % 7 + 3 * step] for step in range(9)]
    for n in range(3)
]


def strokes(text):
    return [stroke.tolist() for stroke in decode_signature(text.encode()).strokes]


def csv(header, rows):
    return "\n".join(",".join(map(str, row)) for row in [header.split(), *rows])


def as_json(header, rows):
    return json.dumps([dict(zip(header.split(), row, strict=True)) for row in rows])


@pytest.mark.parametrize("write", [csv, as_json])
@pytest.mark.parametrize(
    "mark", [(0, 0), (-1, -1), (65535, 65535), (0, 65535), (np.nan,) * 2, (None,) * 2, ("", "")]
)
def test_a_mark_lifts_the_pen(write, mark):
    rows = [point for stroke in STROKES for point in [mark, *stroke, mark]]
    assert strokes(write("x y", rows)) == STROKES
    timed = [(*row, mark[0] if row is mark else 10 * n) for n, row in enumerate(rows)]
    assert strokes(write("x y t", timed)) == STROKES
    assert decode_signature(write("x y t", timed).encode()).kind == "time"


@pytest.mark.parametrize("origin", [0, 4, 8])
def test_a_pen_that_passes_through_the_origin_stays_down(origin):
    stroke = (np.array(STROKES[0]) - STROKES[0][origin]).tolist()
    assert strokes(csv("x y", stroke)) == [stroke]


def test_blank_lines_lift_the_pen_only_where_it_jumps():
    assert strokes(csv("x y", [point for s in STROKES for point in [*s, []]])) == STROKES
    assert strokes(csv("x y", [*STROKES[0][:4], [], *STROKES[0][4:]])) == STROKES[:1]


def test_a_stored_capture_with_marks_is_mended():
    xy = np.array([point for stroke in STROKES for point in [*stroke, (0, 0)]])
    mended = without_lift_marks(PenSignature(xy, np.zeros(len(xy), bool)))
    assert [stroke.tolist() for stroke in mended.strokes] == STROKES
    assert without_lift_marks(mended) is mended


@pytest.mark.parametrize("write", [csv, as_json])
@pytest.mark.parametrize(
    ("heading", "first", "middle", "last", "air"),
    [
        ("pen_down", 1, 1, 1, 0),
        ("isPenDown", True, True, True, False),
        ("PenUp", "no", "no", "no", "yes"),
        ("button", 1, 1, 1, 0),
        ("pen_state", "down", "down", "down", "up"),
        ("type", "mousedown", "mousemove", "mouseup", "mousemove"),
        ("action", "ACTION_DOWN", "ACTION_MOVE", "ACTION_UP", "ACTION_HOVER_MOVE"),
        ("action", 0, 2, 1, 2),
    ],
)
def test_a_state_column_leaves_out_the_hovering(write, heading, first, middle, last, air):
    rows = []
    for stroke in STROKES:
        states = [first, *[middle] * 7, last]
        rows += [(*point, state) for point, state in zip(stroke, states, strict=True)]
        rows += [(5 + n, 9, air) for n in range(3)]
    assert strokes(write(f"x y {heading}", rows)) == STROKES


def test_a_column_that_may_be_the_pens_state_is_read_ignored_or_questioned():
    points = STROKES[0]
    assert strokes(csv("x y type", [(*p, "genuine") for p in points])) == [points]
    assert strokes(csv("x y status", [(*p, 7 + p[0]) for p in points])) == [points]
    with pytest.raises(CaptureError, match="name it pen_down or pen_up"):
        strokes(csv("x y state", [(*p, int(n > 6)) for n, p in enumerate(points)]))
    with pytest.raises(CaptureError, match="'maybe', which is neither"):
        strokes(csv("x y pen_down", [(*p, "maybe" if n else 1) for n, p in enumerate(points)]))


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_drawing_gives_its_strokes(name):
    assert strokes(DRAWINGS[name](STROKES)) == STROKES


def test_values_after_x_and_y_are_read_only_where_they_are_plain():
    rows = [[x, y, 0.1 + n % 3 / 4, 1000 + 9 * n] for n, (x, y) in enumerate(STROKES[0])]
    signature = decode_signature(json.dumps([rows]).encode())
    assert np.column_stack([signature.xy, signature.pressure, signature.time]).tolist() == rows
    with pytest.raises(CaptureError, match="value 3 of its points may be"):
        strokes(json.dumps([[x, y, 300 + x % 7] for x, y in STROKES[0]]))


@pytest.mark.parametrize("landing", [0.5, 0, 1])
def test_a_mouses_pressure_is_no_channel_even_in_a_stored_capture(landing):
    real = writer(1).genuine[0]
    pressure = np.where(np.roll(real.starts, -1), 0, np.where(real.starts, landing, 0.5))
    assert (real.kind, replace(real, pressure=pressure).kind) == ("pressure", "time")


def inkml(traces):
    channels = "".join(f'<channel name="{name}"/>' for name in "XYT")
    return decode_signature(f"<ink><traceFormat>{channels}</traceFormat>{traces}</ink>".encode())


@pytest.mark.parametrize("second", ["5 5 0, 6 6 10", "5 5 300, 6 6 310"])
def test_inkml_offsets_order_and_time_the_traces(second):
    signature = inkml(
        f'<trace timeOffset="300">{second}</trace><trace timeOffset="0">1 1 0, 2 2 10</trace>'
    )
    assert signature.xy[:, 0].tolist() == [1, 2, 5, 6]
    assert signature.time.tolist() == [0, 10, 300, 310]


def test_an_inkml_continuation_joins_its_stroke():
    signature = inkml(
        '<trace xml:id="a" continuation="begin">1 1 0, 2 2 10</trace><trace>9 9 40</trace>'
        """<trace continuation="end" priorRef="#a">'1 '1 '10, 1 1 10</trace>"""
    )
    assert [stroke[:, 0].tolist() for stroke in signature.strokes] == [[1, 2, 3, 4], [9]]
    with pytest.raises(CaptureError, match="continues one"):
        inkml('<trace continuation="end" priorRef="#gone">1 1 0</trace>')
