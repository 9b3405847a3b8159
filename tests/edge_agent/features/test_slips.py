from dataclasses import replace

import numpy as np
import pytest

from edge_agent import CaptureError, EnrolmentError, ImageSignature, PenSignature, read_signature
from edge_agent.features.sketch import like_references, sketch_of
from edge_agent.features.turning import turned
from edge_agent.features.usable import usable, usable_references
from edge_agent.signatures.render import render
from tests.helpers.slips import (
    MISREADINGS,
    SLIPS,
    at_30_hertz,
    rows,
    simplified,
    tap,
    terminal,
    touched,
)
from tests.helpers.support import CORPORA, require, writer

REFERENCES, QUERY = writer(1).genuine[:5], writer(1).genuine[12]
WIDTH = np.ptp(QUERY.xy[:, 0])


def same(first, second):
    if isinstance(first, ImageSignature):
        return first.ink.bits == second.ink.bits
    return np.array_equal(first.upright, second.upright) and np.array_equal(
        first.starts, second.starts
    )


def dotted(signature, along=0.3):
    """With a one-point dot just above the line, made last, as when a writer goes back to an i."""
    place = signature.xy[int(along * len(signature.xy))] - [0, 0.04 * WIDTH]
    return touched(signature, len(signature.xy), [place], 250)


@pytest.mark.parametrize("pad", [lambda s: s, terminal], ids=["tablet", "terminal"])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_leaves_only_the_customers_own_points(slip, pad):
    sketch, clean = sketch_of(list(map(pad, REFERENCES))), pad(QUERY)
    own, mended = set(map(tuple, clean.xy)), 0
    for seed in range(10):
        tidied = usable(SLIPS[slip](clean, np.random.default_rng(seed)))
        assert usable(tidied) is tidied
        left = set(map(tuple, like_references(sketch, tidied).xy))
        assert len(left & own) > 0.9 * len(own)
        mended += left <= own
    # What lands beside the pen cannot be told from it.
    assert mended >= (6 if "on the signature" in slip else 10)


@pytest.mark.parametrize("slip", ["far tap, before", "resting palm", "second finger, a run"])
def test_a_payment_with_a_slip_is_accepted_and_a_forgery_is_not(till, slip):
    rng = np.random.default_rng(1)
    assert till.verify("c-17", SLIPS[slip](QUERY, rng)).decision == "accept"
    assert till.verify("c-17", SLIPS[slip](writer(1).forged[0], rng)).decision != "accept"


def test_a_finger_that_alternates_with_the_pen_throughout_is_taken_out():
    doubled = rows(QUERY, np.arange(len(QUERY.xy)).repeat(2))
    xy, starts = doubled.xy.copy(), doubled.starts.copy()
    xy[1::2] = QUERY.xy.max(axis=0) + WIDTH * np.random.default_rng(0).normal(
        0.4, 0.001, QUERY.xy.shape
    )
    starts[1::2] = False
    assert same(usable(replace(doubled, xy=xy, starts=starts)), QUERY)


def test_a_stroke_that_a_tap_cut_in_two_is_whole_again():
    assert not QUERY.starts[20]
    assert same(usable(touched(QUERY, 20, [QUERY.xy[0] - WIDTH], 5)), QUERY)


@pytest.mark.parametrize("number", range(1, 9))
def test_clean_captures_are_left_as_they_are(number):
    references = writer(number).genuine[:5]
    assert usable_references(references) == references
    sketch = sketch_of(references)
    for query in writer(number).genuine[5:]:
        assert like_references(sketch, usable(query)) is query
        for other in terminal(query, 100), at_30_hertz(query), simplified(query, 0.02):
            assert len(usable(other).xy) >= len(other.xy) - 3


def test_a_dot_stays_if_the_references_have_it():
    references, query = list(map(dotted, REFERENCES)), dotted(QUERY)
    assert usable_references(references) == references
    assert like_references(sketch_of(references), usable(query)) is query
    assert same(like_references(sketch_of(REFERENCES), query), QUERY)


def test_writing_stays_where_the_pad_reports_no_lifts():
    xy = np.concatenate([QUERY.xy, QUERY.xy + np.array([1.5 * WIDTH, 0])])
    assert len(usable(PenSignature(xy, np.arange(len(xy)) == 0)).xy) == len(xy)


def test_taps_are_taken_out_of_references():
    rng = np.random.default_rng(0)
    references = [dotted(REFERENCES[0]), *(tap(reference, rng) for reference in REFERENCES[1:])]
    assert all(map(same, usable_references(references), REFERENCES))


@pytest.mark.parametrize(
    "form", [lambda s: s, terminal, render], ids=["pen", "terminal", "picture"]
)
@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turn_is_undone_in_a_query_and_in_a_reference(form, quarters):
    references, query = list(map(form, REFERENCES)), form(QUERY)
    assert same(like_references(sketch_of(references), turned(query, quarters)), query)
    mixed = [turned(references[0], quarters), *references[1:]]
    assert all(map(same, usable_references(mixed), references))


@pytest.mark.parametrize("quarters", [1, 3])
def test_pen_references_that_all_lie_sideways_are_levelled(quarters):
    sideways = [turned(reference, quarters) for reference in REFERENCES]
    assert all(map(same, usable_references(sideways), REFERENCES))


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turn_changes_no_score_and_hides_no_replay(till, quarters):
    for query in QUERY, writer(1).forged[0]:
        assert till.score("c-17", turned(query, quarters)) == till.score("c-17", query)
    assert "replay" in till.verify("c-17", turned(REFERENCES[0], quarters)).reasons[0]
    assert till.verify("c-17", turned(QUERY, quarters)).decision == "accept"


def test_an_upright_query_matches_references_that_are_upside_down(till):
    till.enrol("c-18", [turned(reference, 2) for reference in REFERENCES])
    assert till.verify("c-18", QUERY).decision == "accept"


@pytest.mark.parametrize("misreading", MISREADINGS)
def test_a_path_that_no_hand_drew_is_refused(till, misreading):
    rng = np.random.default_rng(0)
    *references, query = (MISREADINGS[misreading](s, rng) for s in [*REFERENCES, QUERY])
    for ask in (
        lambda: till.enrol("c-18", references),
        lambda: till.verify("c-17", query),
        lambda: till.score("c-17", query),
    ):
        with pytest.raises(CaptureError, match="no hand could have drawn"):
            ask()


@pytest.mark.parametrize(
    ("case", "references"),
    [("11-sideways.png", "image"), ("12-stray-tap.json", "pen"), ("15-sideways.json", "pen")],
)
def test_the_reported_cases_are_accepted(till, case, references):
    cases = CORPORA.parent / "cases"
    require((cases / case).exists(), "the cases beside the corpora")
    till.enrol(
        "c", [read_signature(p) for p in sorted((cases / "references" / references).iterdir())]
    )
    assert till.verify("c", read_signature(cases / case)).decision == "accept"


def test_white_ink_on_a_grey_ground_is_found():
    ink = render(QUERY).ink
    picture = np.pad(np.where(ink.mask(), 255, 120).astype(np.uint8), 30, constant_values=120)
    assert usable(ImageSignature(picture)).ink.mask().sum() == pytest.approx(ink.mask().sum(), 0.05)


def test_a_long_name_in_small_separate_letters_stays_whole():
    turn = np.exp(1j * np.linspace(0, 6, 20))
    capitals = [3 * turn, 90 + 3 * turn]
    points = np.concatenate([capitals[0], *(x + turn / 2 for x in range(5, 85, 3)), capitals[1]])
    name = PenSignature(np.c_[points.real, points.imag], np.arange(len(points)) % 20 == 0)
    assert usable(name) is name


def test_noise_among_stored_references_gives_no_verdict(till, monkeypatch):
    with monkeypatch.context() as unchecked:
        unchecked.setattr("edge_agent.till.enrolment.usable_references", list)
        unchecked.setattr("edge_agent.till.models.usable", lambda signature: signature)
        till.enrol("c-18", [MISREADINGS["rows shuffled"](QUERY, np.random.default_rng(0))])
    # A poorer kind has no template yet, as after an upgrade.
    with pytest.raises(EnrolmentError, match="no hand could have drawn"):
        till.verify("c-18", terminal(QUERY))
