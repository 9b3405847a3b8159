import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent import CaptureError, decode_signature
from edge_agent.capture import plain_csv
from edge_agent.features.usable import usable
from tests.helpers.encoders import NAMES, encode
from tests.helpers.support import writer

_START = st.tuples(st.integers(800, 1200), st.integers(800, 1200))
_STEPS = st.lists(st.tuples(st.integers(-99, 99), st.integers(-99, 99)), max_size=8)
STROKES = st.lists(
    st.builds(lambda start, steps: np.cumsum([start, *steps], axis=0).tolist(), _START, _STEPS),
    min_size=1,
    max_size=4,
)


def on_a_pad(signature):
    low, size = signature.xy.min(axis=0), np.ptp(signature.xy, axis=0).max()
    return [np.rint((s - low) / size * 600).astype(int).tolist() for s in signature.strokes]


def inkml(channels, traces, properties=""):
    listed = "".join(f"<channel {attributes}/>" for attributes in channels)
    return f"<ink><traceFormat>{listed}</traceFormat>{properties}{traces}</ink>".encode()


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=30)
@given(strokes=STROKES)
def test_strokes_come_back_as_they_were_written(name, strokes):
    signature = decode_signature(*encode(name, strokes))
    assert [stroke.tolist() for stroke in signature.strokes] == strokes
    assert (signature.format, signature.has_time) == (name.split()[0], False)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=30)
@given(strokes=STROKES, at=st.integers(0, 200), cut=st.integers(0, 9), junk=st.binary(max_size=4))
def test_a_damaged_file_gives_finite_points_or_a_capture_error(name, strokes, at, cut, junk):
    data, _ = encode(name, strokes)
    with suppress(CaptureError):
        signature = decode_signature(data[:at] + junk + data[at + cut :], name.split()[0])
        assert np.isfinite(signature.xy).all()


def test_a_customer_enrolled_in_one_format_verifies_alike_in_every_other(till):
    *references, query = map(on_a_pad, writer(1).genuine[:6])
    till.enrol("c", [decode_signature(*encode("topaz", strokes)) for strokes in references])
    verdicts = [till.score("c", decode_signature(*encode(name, query))) for name in NAMES]
    assert {(verdict.decision, verdict.score) for verdict in verdicts} == {
        ("accept", verdicts[0].score)
    }


def test_overrides_undo_a_pads_direction_units_and_aspect(till):
    query = writer(1).genuine[7]
    odd = plain_csv.encode(replace(query, xy=query.xy * [1, -4], time=query.time / 1000 + 1.7e9))
    mended = decode_signature(odd, y_up=True, time_unit="s", aspect=0.25)
    assert till.score("c-17", mended).score == pytest.approx(till.score("c-17", query).score, 1e-3)
    declared = decode_signature(b"x,y,t (s)\n0,0,1\n1,1,2\n", time_unit="s")
    assert declared.time.tolist() == [1000, 2000]


@pytest.mark.parametrize("factor", [1e-3, 0.1, 10, 1e3, 1e4, 1e6])
def test_time_in_another_unit_is_refused_and_never_misread(factor):
    query = writer(1).genuine[7]
    with pytest.raises(CaptureError, match="milliseconds"):
        usable(decode_signature(plain_csv.encode(replace(query, time=query.time * factor))))


def test_signature_pad_keeps_epoch_time_and_ignores_a_mouses_pressure():
    points = [{"x": n, "y": n, "time": 1523730547109 + n, "pressure": 0.5} for n in range(3)]
    signature = decode_signature(json.dumps([{"points": points}]).encode())
    assert (signature.kind, np.diff(signature.time).tolist()) == ("time", [1, 1])


def test_inkml_follows_its_channel_order_differences_and_resolution():
    resolution = "".join(
        f'<channelProperty channel="{name}" name="resolution" value="{value}" units="1/cm"/>'
        for name, value in (("X", 100), ("Y", 400))
    )
    traces = (
        """<trace>1 18432 1125,'.5'43'23,"0"-8"7,0 0 0</trace><trace type="penUp">9 9 9</trace>"""
    )
    channels = 'name="T" units="s"', 'name="Y"', 'name="X"'
    signature = decode_signature(inkml(channels, traces, resolution))
    assert signature.xy.tolist() == [[1125, 18432], [1148, 18475], [1178, 18510], [1208, 18545]]
    assert (signature.time.tolist(), signature.aspect) == ([1000, 1500, 2000, 2500], 0.25)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encode("point-array-le", [[[1, 2], [3, 4]]])[0], "point-array-le .* or point-array-be"),
        (np.random.default_rng(0).bytes(300).hex().encode(), "encrypted"),
        (encode("topaz", [[[1, 2], [3, 4]]])[0][:-8], "cut short"),
        (encode("3-byte-ascii", [[[1, 2], [1, 2]]])[0][:-2], "spaces trimmed"),
        (b"1,2^3,4^", "cut short"),
        (b'<!DOCTYPE ink [<!ENTITY a "1 2">]><ink><trace>&a;</trace></ink>', "DOCTYPE"),
        (b"[" * 100_000, "nested too deeply"),
        (b'[{"x": [1, 2], "y": [1]}]', "more x values"),
        (b"1,2^" * 300_000 + b"~", "limit"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_says_why(data, cause):
    with pytest.raises(CaptureError, match=cause):
        decode_signature(data)
