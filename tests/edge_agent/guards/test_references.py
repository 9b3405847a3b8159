from dataclasses import replace

import numpy as np
import pytest

from edge_agent import EnrolmentError, Verifier
from edge_agent.guards.references import check_same_writer, outsiders, vetted_template
from edge_agent.guards.replay import trace_of
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.calibration import RATES, Curves, KindCalibration
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.signature import as_modality
from tests.helpers.replays import jittered, moved
from tests.helpers.support import writer
from tests.helpers.terminals import evenly_spaced, terminal
from trainer.corpus.handwriting import write
from trainer.corpus.styles import invent
from trainer.corpus.variation import vary

CAPTURES = {
    Kind.PRESSURE: lambda s: s,
    Kind.TIME: lambda s: replace(s, pressure=None),
    Kind.RHYTHM: terminal,
    Kind.SHAPE: evenly_spaced,
    Kind.IMAGE: lambda s: as_modality(s, Modality.IMAGE),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Verifier(tmp_path_factory.mktemp("home")) as verifier:
        yield verifier


@pytest.fixture(scope="module")
def image_model():
    release = load_release(starter_path(Modality.IMAGE))
    return load_matcher(release.model), release.manifest.calibration


def signed(writers, kind=Kind.PRESSURE):
    """One new signature for each digit, by the writer of that number."""
    return [CAPTURES[kind](writer(int(n)).genuine[at]) for at, n in enumerate(writers)]


def refusal(shop, references):
    with pytest.raises(EnrolmentError) as raised:
        shop.enrol("c", references, replace=True)
    return raised.value


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize(
    ("writers", "culprits"),
    [
        ("12", [0, 1]),
        ("211", [0]),
        ("11211", [2]),
        ("21121", [0, 3]),
        ("12131", [1, 3]),
        ("1122", [0, 1, 2, 3]),
        ("123", [0, 1, 2]),
        ("111111111121", [10]),
    ],
)
def test_strangers_among_the_references_are_named(shop, kind, writers, culprits):
    error = refusal(shop, signed(writers, kind))
    assert error.culprits == culprits
    assert "someone else's" in str(error)
    assert all(f"reference {at + 1}" in str(error) for at in culprits)


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("writers", ["1", "22", "333", "66666", "555555555555"])
def test_one_writers_references_enrol(shop, kind, writers):
    assert shop.enrol("c", signed(writers, kind), replace=True).references == len(writers)


def test_a_similar_signature_is_judged_by_how_steady_the_others_are(shop, starter):
    rng = np.random.default_rng(7)
    plan = invent(rng)
    similar = write(vary(plan, rng, 5), rng)
    steady, erratic = ([write(vary(plan, rng, by), rng) for _ in range(4)] for by in (1, 3))
    matcher = load_matcher(starter.model)
    *embeddings, query = matcher.embed([*steady, *erratic, similar], Kind.PRESSURE)
    gaps = matcher.gaps(embeddings, query)
    assert gaps[:4].mean() < gaps[4:].mean()
    assert gaps[:4].min() < starter.manifest.calibration.kinds[Kind.PRESSURE].stranger_gap

    assert refusal(shop, [*steady, similar]).culprits == [4]
    assert shop.enrol("c", [*erratic, similar], replace=True).references == 5


def limits(strangers, genuine):
    curves = Curves([0.0] * len(RATES), strangers, genuine, midpoint=0, slope=1)
    return KindCalibration([curves], copy_gap=0, stranger_gap=0)


@pytest.mark.parametrize(
    ("genuine_from", "limit"),
    [(5, 101), (110.5, 102.5), (113, 104), (117, 105), (200, 109)],
    ids=["far apart", "near", "overlapping", "a weak model", "a useless one"],
)
def test_the_limit_follows_the_releases_own_curves(genuine_from, limit):
    steps = np.arange(len(RATES))
    calibration = limits(list(100 + steps), list(genuine_from - steps))

    def refused(gap):
        return outsiders(2, lambda *_: np.array([gap]), calibration)

    assert refused(limit - 0.1) == []
    assert refused(limit + 0.1) == refused(np.nan) == [0, 1]


def test_a_weak_model_gives_more_room_where_more_references_vouch():
    steps = np.arange(len(RATES))
    calibration = limits(list(100 + steps), list(117 - steps))

    def distances(_group, others):
        return np.full(len(others), 105.5)

    assert [len(outsiders(count, distances, calibration)) for count in (3, 4)] == [3, 0]


def test_a_steady_pair_does_not_outvote_three():
    gaps = np.full((5, 5), 110.0)
    gaps[:2, :2], gaps[2:, 2:] = 1, 100
    np.fill_diagonal(gaps, 0)

    def nearest(group, others):
        return gaps[np.ix_(group, others)].min(axis=0)

    assert outsiders(5, nearest, limits([105] * len(RATES), [0] * len(RATES))) == [0, 1]


@pytest.mark.parametrize("copy_first", [False, True])
def test_a_copy_with_another_pace_and_pressure_is_no_new_reference(shop, copy_first):
    rng, (original, *rest) = np.random.default_rng(0), signed("111")
    pace = np.diff(original.time, prepend=0) * (1 + 0.5 * np.sin(original.time / 90))
    copy = replace(original, time=pace.cumsum(), pressure=original.pressure[::-1])
    pair = [original, moved(jittered(copy, rng), rng)][:: -1 if copy_first else 1]
    error = refusal(shop, [pair[0], *rest, pair[1]])
    assert error.culprits == [3]
    assert "reference 4 repeats reference 1" in str(error)


def test_every_copy_is_named_at_once(shop):
    first, second = signed("11", Kind.IMAGE)
    assert refusal(shop, [first, second, first, second, first]).culprits == [2, 3, 4]


def test_vetting_leaves_the_template_as_it_is(starter):
    matcher, references = load_matcher(starter.model), signed("11111")
    traces = list(map(trace_of, references))
    vetted = vetted_template(traces, matcher, starter.manifest.calibration, Kind.PRESSURE)
    plain, query = matcher.template(references, Kind.PRESSURE), writer(1).forged[0]
    assert (
        matcher.compare(vetted, query, Kind.PRESSURE).distance
        == matcher.compare(plain, query, Kind.PRESSURE).distance
    )


@pytest.mark.parametrize(("pens", "pictures"), [(1, 1), (1, 5), (5, 1), (5, 5)])
def test_pens_and_pictures_must_be_by_one_writer(image_model, pens, pictures):
    drawn = [CAPTURES[Kind.IMAGE](s) for s in writer(1).genuine[10 : 10 + pictures]]
    check_same_writer(writer(1).genuine[:pens], drawn, *image_model)
    for stranger in (2, 3):
        with pytest.raises(EnrolmentError, match="two people's"):
            check_same_writer(writer(stranger).genuine[:pens], drawn, *image_model)
