"""Captures with no timestamps: which have rhythm, at what rate, and on whose clock."""

from dataclasses import replace

import numpy as np
import pytest

from edge_agent import CaptureError, Kind, PenSignature, decode_signature
from edge_agent.augment.terminal import at_rate, on_terminal
from edge_agent.augment.trial import PACES, as_tried
from edge_agent.capture import plain_csv
from edge_agent.features.pen.clock import clock_of
from edge_agent.features.pen.kinematics import features
from edge_agent.features.pen.rate import inferred_rate
from edge_agent.features.pen.resampling import writing_ms
from edge_agent.store import codec
from tests.helpers.support import writer
from tests.helpers.terminals import evenly_spaced, simplified, terminal

OWN = writer(1).genuine
SOME = [writer(number).genuine[0] for number in range(1, 7)]


@pytest.mark.parametrize("factor", [0.35, 1, 3])
@pytest.mark.parametrize("least", [0, 2])
def test_points_that_were_taken_on_a_clock_have_rhythm(factor, least):
    assert {on_terminal(at_rate(s, factor), least=least).kind for s in SOME} == {Kind.RHYTHM}


@pytest.mark.parametrize("change", [evenly_spaced, simplified])
@pytest.mark.parametrize("pixels", [1, 2, 4])
def test_a_path_that_was_respaced_is_only_a_shape_whatever_rate_is_claimed(change, pixels):
    paths = [change(terminal(s), pixels) for s in SOME]
    paths += [replace(path, xy=path.xy.round(), rate=100) for path in paths]
    assert {path.kind for path in paths} == {Kind.SHAPE}


def splined(signature):
    """As SVG, with a smooth curve from each point to the next."""
    paths = []
    for stroke in (stroke for stroke in signature.strokes if len(stroke) > 1):
        pull = np.gradient(stroke, axis=0) / 3
        curves = np.hstack([(stroke + pull)[:-1], (stroke - pull)[1:], stroke[1:]])
        numbers = " ".join(map(str, curves.ravel()))
        paths.append(f'<path stroke="red" d="M{stroke[0, 0]} {stroke[0, 1]} C{numbers}"/>')
    return decode_signature(f"<svg>{''.join(paths)}</svg>".encode())


def test_curves_have_rhythm_only_if_their_ends_have():
    capture = terminal(OWN[0])
    assert splined(capture).xy.tolist() == [
        p.tolist() for s in capture.strokes if len(s) > 1 for p in s
    ]
    assert splined(capture).kind is Kind.RHYTHM
    assert splined(simplified(capture)).kind is Kind.SHAPE


def test_the_rate_follows_the_pad_and_not_its_pixels():
    usual = inferred_rate([terminal(s) for s in OWN[:5]])
    assert 60 < usual < 170
    for factor, pixels in ((0.4, 400), (3, 400), (1, 2000), (4, 300)):
        captures = [on_terminal(at_rate(s, factor), pixels) for s in OWN[:5]]
        assert inferred_rate(captures) == pytest.approx(factor * usual, rel=0.15)


def test_a_slow_query_from_the_same_pad_stays_slow():
    clock = clock_of([terminal(s) for s in OWN[:5]])
    usual, slow = (writing_ms(clock.set(terminal(OWN[7], factor))) for factor in (1, 1.4))
    assert slow / usual == pytest.approx(1.4, rel=0.06)
    assert writing_ms(clock.set(terminal(OWN[7], 3))) == pytest.approx(
        1.5 * clock.writing_ms, rel=0.06
    )


@pytest.mark.parametrize(
    ("enrolled", "paying"),
    [
        (lambda s: s, lambda s: terminal(s, 0.5)),
        (lambda s: terminal(s, 3), lambda s: s),
        (terminal, lambda s: terminal(s, 0.5)),
        (lambda s: replace(terminal(s), rate=100), lambda s: terminal(s, 1.3)),
    ],
)
def test_a_query_from_an_unknown_pad_lasts_as_the_references_do(enrolled, paying):
    clock = clock_of([enrolled(s) for s in OWN[:5]])
    assert writing_ms(clock.set(paying(OWN[7]))) == pytest.approx(clock.writing_ms, rel=0.1)


def test_a_given_rate_relates_a_terminal_to_a_tablet():
    clock = clock_of(OWN[:5])
    usual, slow = (clock.set(replace(terminal(OWN[7], f), rate=200)) for f in (2, 3))
    assert writing_ms(usual) == pytest.approx(writing_ms(OWN[7]), rel=0.06)
    assert writing_ms(slow) > 1.35 * writing_ms(usual)


def test_neither_a_lifts_length_nor_a_repeated_point_counts():
    signature = next(s for s in SOME if s.starts.sum() > 1)
    lingering = replace(signature, time=signature.time + 400 * signature.starts.cumsum())
    assert np.allclose(*(features(s, Kind.RHYTHM) for s in (signature, lingering)), atol=1e-4)
    once = replace(terminal(signature), rate=100)
    index = np.sort([*range(len(once.xy)), 20, 20, 50])
    twice = PenSignature(once.xy[index], once.starts[index] & (np.diff(index, prepend=-1) > 0))
    twice = replace(twice, rate=100)
    assert np.allclose(features(once, Kind.RHYTHM), features(twice, Kind.RHYTHM), atol=1e-4)


@pytest.mark.parametrize("dump", [codec.dump_capture, codec.pack_capture])
def test_a_rate_is_stored_with_its_capture(dump):
    signature = decode_signature(plain_csv.encode(terminal(OWN[0])), rate=133)
    assert codec.load_capture(dump(signature)).rate == 133


@pytest.mark.parametrize("rate", [0, -100, 0.01, 1e6, float("nan")])
def test_an_impossible_rate_is_refused(rate):
    with pytest.raises(CaptureError, match="the rate must be from 10 to 2000"):
        decode_signature(plain_csv.encode(terminal(OWN[0])), rate=rate)


@pytest.mark.parametrize("kind", [Kind.RHYTHM, Kind.TIME])
def test_forgers_are_tried_at_each_pace(kind):
    tried = as_tried(OWN, writer(1).forged[:3], kind, pool=10)
    assert list(tried.hurried) == list(PACES)
    assert {s.kind.ladder[-1] is Kind.RHYTHM for s in tried.genuine} == {kind is Kind.RHYTHM}
    usual = np.mean([writing_ms(s) for s in tried.genuine[:10]])
    for forgery in tried.hurried["the references' writing time"]:
        assert writing_ms(forgery) == pytest.approx(usual, rel=0.12)
    for forgery, quick in zip(tried.forged, tried.hurried["0.75 of the time"], strict=True):
        assert len(quick.xy) < 0.8 * len(forgery.xy) or quick.time[-1] == 0.75 * forgery.time[-1]
    assert not as_tried(OWN, writer(1).forged, Kind.SHAPE, pool=10).hurried
