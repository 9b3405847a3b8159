import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent import CaptureError, Kind, PenSignature, decode_signature, read_signature
from edge_agent.capture import plain_csv
from edge_agent.capture.read import FORMATS, MAX_PEN_BYTES
from edge_agent.signatures.pen import MAX_POINTS

CLEAN = "x,y,t,pressure,stroke\n1.5,2,0,0.25,0\n3,4.25,10,0.5,0\n5,6,220,0.75,1\n"


def decode(text, **options):
    return decode_signature(text.encode() if isinstance(text, str) else text, **options)


def strokes(signature):
    return [stroke.tolist() for stroke in signature.strokes]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
        "Signature of a customer, till 4\n\n" + CLEAN,
        "Tablette à l'écran\n".encode("cp1252") + CLEAN.encode(),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("\n", ",\n"),
        '"x","y","t","pressure","stroke"\n"1,5",2,0,.25,a\n3,"4,25",1e1,.5,\n5,6,220,.75,b',
        "stroke,tilt,Time (s),Y,X,pressure\n0,9,0,2,1.5,.25\n0,9,.01,4.25,3,.5\n1,9,.22,6,5,.75",
    ],
)
def test_a_csv_as_people_save_it_reads_like_the_clean_one(text):
    signature = decode(text)
    assert strokes(signature) == [[[1.5, 2], [3, 4.25]], [[5, 6]]]
    assert signature.time.tolist() == [0, 10, 220]
    assert signature.pressure.tolist() == [0.25, 0.5, 0.75]
    assert (signature.format, signature.y_up) == ("csv", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "empty"),
        ("x,y\n1,2\nnan,3\n", "line 3: x is 'nan'"),
        ("x,y\n1,2\n#DIV/0!,3\n", "line 3: x is '#DIV/0!'"),
        ("x,y\n1,2\n3,inf\n", "line 3: y is 'inf'"),
        ("x,y\n1,2\n3,1e300\n", "too large"),
        ("x,y,t\n1,2,0\n3,4\n", "line 3 has no value for t"),
        ("x,y\n1,5,2,5\n", "line 2 has 4 values for 2 columns"),
        ("x;y\n987;12\n1.234;14\n", "thousands separator"),
        ("x,y,t,time\n1,2,3,4\n", "two columns give t"),
        ("x,y,t (ticks)\n1,2,3\n", "unit"),
        ("1 2 0\n3 4 10\n5 6 20\n", "not recognised"),
        ("3\n1 2 0 0\n3 4 10 1\n", "promises 3 points and holds 2"),
        (b"x" * (MAX_PEN_BYTES + 1), "limit of 8 MiB"),
        ("x,y\n" + "1,2\n" * (MAX_POINTS + 1), "limit is 100,000"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_input_is_refused_with_its_cause(text, cause):
    with pytest.raises(CaptureError, match=cause):
        decode(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CaptureError, match=r"gone\.csv: No such file"):
        read_signature(tmp_path / "gone.csv")


def test_without_a_stroke_column_hovering_and_gaps_lift_the_pen():
    hovering = decode("x,y,pressure\n0,0,5\n1,1,0\n2,2,6\n3,3,7\n")
    assert strokes(hovering) == [[[0, 0]], [[2, 2], [3, 3]]]
    paused = decode("x,y,timestamp\n0,0,0\n1,1,16\n2,2,16\n3,3,32\n4,4,200\n5,5,216\n")
    assert [len(stroke) for stroke in paused.strokes] == [4, 2]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (CLEAN, Kind.PRESSURE),
        ("x,y,t,pressure\n0,0,0,0.5\n1,1,9,0.5\n", Kind.TIME),
        ("x,y,t,pressure\n0,0,0,0\n1,1,9,0\n", Kind.TIME),
        ("x,y,t,pressure\n0,0,0,\n1,1,9,\n", Kind.TIME),
        ("x,y,t\n0,0,0\n1,1,0\n", Kind.SHAPE),
        ("x,y,pressure\n0,0,1\n1,1,2\n", Kind.SHAPE),
    ],
)
def test_a_constant_channel_is_absent(text, kind):
    assert decode(text).kind is kind


def test_svc2004_reads_only_the_tip_from_the_button():
    signature = decode("3\r\n1 2 100 4 9 9 7\r\n3 4 110 5 9 9 8\r\n5 6 300 2 9 9 9\r\n")
    assert strokes(signature) == [[[1, 2], [3, 4]], [[5, 6]]]
    assert signature.pressure.tolist() == [7, 8, 9]
    assert (signature.format, signature.y_up) == ("svc2004", True)
    assert decode("2\n1 2 100 0\n3 4 110 1\n").kind is Kind.TIME


def test_hwr_drops_hover_points_and_keeps_their_time():
    signature = decode("1 1 0\n2 2 9\n3 3 8\n4 4 0\n5 5 0\n6 6 7\n")
    assert strokes(signature) == [[[2, 2], [3, 3]], [[6, 6]]]
    assert signature.time.tolist() == [5, 10, 25]
    assert decode("1 1 1\n2 2 2\n", format="HWR", y_up=False).y_up is False


@given(st.lists(st.tuples(*[st.floats(1e-9, 1e4)] * 4, st.booleans()), min_size=1))
def test_a_written_csv_reads_back_exactly(points):
    table = np.array(points)
    signature = PenSignature(table[:, :2], table[:, 4] > 0, table[:, 2], table[:, 3])
    again = decode(plain_csv.encode(signature))
    for channel in ("xy", "starts", "time", "pressure"):
        assert np.array_equal(getattr(again, channel), getattr(signature, channel))


@given(
    st.sampled_from(["", "x,y,t\n", "2\n", "1 2 3\n"]),
    st.text('0123456789 ,;.-e"\n\t\0xy'),
    st.sampled_from([None, *FORMATS]),
)
def test_any_text_decodes_to_finite_points_or_is_refused(head, tail, format):
    try:
        signature = decode(head + tail, format=format)
    except CaptureError as error:
        assert str(error).startswith("the capture: ")
    else:
        assert np.isfinite(signature.xy).all()


@given(st.lists(st.lists(st.integers(-1, 9), min_size=5, max_size=5), min_size=1, max_size=12))
@pytest.mark.parametrize("header", ["x,y,t,pressure,stroke", "y,other,x,t,pressure"])
def test_bare_numbers_are_read_as_they_are_cell_by_cell(header, rows):
    def read(text):
        try:
            return plain_csv.encode(decode_signature(text.encode()))
        except CaptureError as error:
            return str(error)

    text = "\n".join([header, *(",".join(map(str, row)) for row in rows)])
    assert read(text) == read(f"{text}\n# a comment")
