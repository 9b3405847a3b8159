from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent import CaptureError, Kind, PenSignature
from edge_agent.features.packing import pack
from edge_agent.features.pen.kinematics import features
from edge_agent.features.pen.resampling import MAX_FRAMES
from edge_agent.matchers.aligner import Aligner
from edge_agent.matchers.elastic import distance, spread
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.runtime import Graph
from tests.helpers.support import writer

SIGNATURE = writer(1).genuine[12]


def at_rate(signature, hertz):
    """What a pad with another sampling rate would have recorded."""
    table = np.column_stack([signature.xy, signature.time, signature.pressure])
    strokes = []
    for stroke in np.split(table, np.flatnonzero(signature.starts)[1:]):
        time = stroke[:, 2]
        ticks = np.linspace(time[0], time[-1], round((time[-1] - time[0]) * hertz / 1000) + 1)
        strokes.append(np.column_stack([np.interp(ticks, time, c) for c in stroke.T]))
    starts = np.concatenate([np.arange(len(stroke)) == 0 for stroke in strokes])
    table = np.concatenate(strokes)
    return PenSignature(table[:, :2], starts, table[:, 2], table[:, 3])


@given(
    st.floats(-1e5, 1e5), st.floats(1e-3, 1e3), st.integers(0, 2 * 10**12), st.sampled_from(Kind)
)
def test_position_scale_and_clock_origin_change_nothing(shift, scale, origin, kind):
    moved = replace(
        SIGNATURE,
        xy=SIGNATURE.xy * scale + shift,
        time=SIGNATURE.time + origin,
        pressure=SIGNATURE.pressure * scale,
    )
    np.testing.assert_allclose(features(moved, kind), features(SIGNATURE, kind), atol=1e-4)


def test_y_up_undoes_a_flip():
    flipped = replace(SIGNATURE, xy=SIGNATURE.xy * [1, -1], y_up=True)
    assert np.array_equal(features(flipped, Kind.TIME), features(SIGNATURE, Kind.TIME))


@pytest.mark.parametrize("hertz", [60, 133, 200])
def test_the_sampling_rate_hardly_moves_the_score(till, hertz):
    usual = till.score("c-17", SIGNATURE)
    assert till.score("c-17", at_rate(SIGNATURE, hertz)).score == pytest.approx(
        usual.score, abs=0.03
    )


def test_a_long_pause_counts_as_a_short_one():
    def paused(milliseconds):
        time = SIGNATURE.time + milliseconds * (np.arange(len(SIGNATURE.xy)) > 50)
        return features(replace(SIGNATURE, time=time), Kind.TIME)

    assert np.array_equal(paused(400), paused(27_000))


def test_a_resting_pen_is_a_pause_too():
    def rested(points):
        index = np.insert(np.arange(len(SIGNATURE.xy)), 6, [5] * points)
        time = SIGNATURE.time[index] + 10 * np.clip(np.arange(len(index)) - 5, 0, points)
        return features(PenSignature(SIGNATURE.xy[index], SIGNATURE.starts[index], time), Kind.TIME)

    np.testing.assert_allclose(rested(40), rested(4000), atol=1e-4)


def test_timestamps_in_batches_hardly_move_the_score(till):
    first = np.maximum.accumulate(np.where(SIGNATURE.starts, SIGNATURE.time, 0))
    batched = replace(SIGNATURE, time=first + (SIGNATURE.time - first) // 20 * 20)
    usual = till.score("c-17", SIGNATURE).score
    assert till.score("c-17", batched).score == pytest.approx(usual, abs=0.05)


def test_frames_are_capped():
    slow = at_rate(replace(SIGNATURE, time=SIGNATURE.time * 50), 200)
    assert len(slow.xy) > 10_000
    assert features(slow, Kind.PRESSURE).shape[1] == MAX_FRAMES


def test_channels_that_a_kind_lacks_do_not_reach_it():
    bare = PenSignature(SIGNATURE.xy, SIGNATURE.starts)
    assert np.array_equal(features(bare, Kind.SHAPE), features(SIGNATURE, Kind.SHAPE))


STEPS = np.arange(100.0)


@pytest.mark.parametrize(
    ("signature", "cause"),
    [
        (PenSignature([[1, 1]], [True]), "too few points"),
        (PenSignature(np.ones((100, 2)), STEPS == 0, STEPS * 10), "only dots"),
        (PenSignature(np.c_[STEPS, 3 * STEPS], STEPS == 0), "straight line"),
        (PenSignature(np.c_[3 * STEPS, STEPS % 2], STEPS == 0), "straight line"),
        (replace(SIGNATURE, time=SIGNATURE.time / 1000), "looks like seconds"),
        (replace(SIGNATURE, time=SIGNATURE.time * 1000), "smaller unit"),
        (replace(SIGNATURE, time=-SIGNATURE.time), "must rise"),
    ],
)
def test_what_is_not_a_signature_is_refused(till, signature, cause):
    with pytest.raises(CaptureError, match=cause):
        till.verify("c-17", signature)


def test_packing_and_padding_do_not_change_an_embedding(starter):
    signatures = [writer(n).genuine[0] for n in (1, 2, 3)]
    matcher = load_matcher(starter.model)
    padded = pack(
        [features(s, Kind.TIME) for s in signatures], starter.model.spec.frontend, round_up=True
    )
    (steps,) = Graph(starter.model.graphs["encoder"]).run(padded.inputs | starter.model.weights)
    for signature, span in zip(signatures, padded.spans, strict=True):
        np.testing.assert_allclose(steps[span], matcher.embed([signature], Kind.TIME)[0], atol=1e-5)


@given(st.lists(st.integers(1, 12), min_size=2, max_size=5))
def test_each_step_meets_its_nearest_and_a_gap_is_the_geometric_mean(starter, lengths):
    (steps,) = load_matcher(starter.model).embed([SIGNATURE], Kind.TIME)
    rng = np.random.default_rng(lengths)
    query, *references = (rng.choice(steps, length) for length in lengths)
    expected = []
    for reference in references:
        costs = np.sqrt(np.square(reference[:, None] - query).sum(axis=2) + 0.001)
        expected.append(np.exp(np.log([*costs.min(axis=0), *costs.min(axis=1)]).mean()))
    aligner = Aligner(starter.model.graphs)
    assert aligner.gaps(references, query) == pytest.approx(expected, rel=2e-3)
    assert aligner.align(references[0], query)[0] == pytest.approx(expected[0], rel=2e-3)


def test_the_same_strokes_in_another_order_score_lower(till):
    half = np.roll(np.arange(len(SIGNATURE.xy)), len(SIGNATURE.xy) // 2)
    starts = SIGNATURE.starts[half] | (half == 0)
    swapped = replace(
        SIGNATURE, xy=SIGNATURE.xy[half], starts=starts, pressure=SIGNATURE.pressure[half]
    )
    assert till.score("c-17", SIGNATURE).decision == "accept"
    assert till.score("c-17", swapped).decision == "reject"


def test_distance_is_nearest_plus_mean_over_the_root_of_the_spread():
    assert spread(np.array([[0, 1, 4], [1, 0, 7], [4, 7, 0]])) == 4
    assert distance(np.array([2.0, 10.0]), 4) == pytest.approx(np.log((2 + 6) / 2 / 2))
