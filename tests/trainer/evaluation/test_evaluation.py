import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from edge_agent import Kind, Policy, Verifier
from edge_agent.matchers.loading import load_matcher
from tests.helpers.support import corpus_path, run, writer
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.evaluation.calibrate import calibrate
from trainer.evaluation.metrics import equal_error, pooled_eer, pooled_rate
from trainer.evaluation.trials import Gaps, draw_trials, measure_gaps


@pytest.mark.parametrize(
    ("genuine", "others", "eer"),
    [([1, 2], [3, 4], 0), ([3, 4], [1, 2], 1), ([1, 2, 3, 5], [4, 6, 7, 8], 0.25), ([1], [1], 0.5)],
)
def test_equal_error_rate(genuine, others, eer):
    assert equal_error(np.array(genuine, float), np.array(others, float))[0] == pytest.approx(eer)


def test_the_headline_uses_one_threshold_and_resamples_writers():
    apart = pooled_eer([np.array([0.0]), np.array([2.0])], [np.array([1.0]), np.array([3.0])])
    assert (apart.value, apart.low) == (0.5, 0)
    rate = pooled_rate([np.ones(500, bool), np.zeros(500, bool)])
    assert (rate.value, rate.low, rate.high) == (0.5, 0, 1)


def test_trials_give_the_scores_that_a_till_gives(tmp_path, starter):
    own, other = (replace(writer(n), pool=5) for n in (1, 2))
    gaps = next(measure_gaps(load_matcher(starter.model), [own, other], Kind.PRESSURE))
    trials = gaps.trials(5)
    curves = starter.manifest.calibration.kinds[Kind.PRESSURE].curves(5)
    with Verifier(tmp_path) as till:
        till.enrol("c", own.genuine[:5])
        for distances, queries in (
            (trials.genuine, own.genuine[5:]),
            (trials.forged, own.forged),
            (trials.strangers, other.genuine[5:]),
        ):
            expected = [till.score("c", query).score for query in queries] * 10
            assert [curves.score(d) for d in distances] == pytest.approx(expected, abs=2e-3)


def made_up_gaps(seed, population="p", name="w", forgers=0.45):
    """40 writers whose gaps are lognormal."""
    rng, tables = np.random.default_rng(seed), []
    for number in range(40):
        who = replace(writer(1), name=f"{name}{number}", number=number, population=population)
        own = np.triu(rng.lognormal(-1, 0.1, (20, 20)) * rng.lognormal(0, 0.15, 20), 1)
        forged = rng.lognormal(forgers - 1, 0.1, (20, 20)) * rng.lognormal(0, 0.2, 20)
        strangers = rng.lognormal(0.5, 0.1, (10, 40)) * rng.lognormal(0, 0.1, 40)
        tables.append(Gaps(who, own + own.T, forged, strangers))
    return tables


def thresholds(gaps, references=5, policy=None):
    calibration = calibrate({Kind.SHAPE: gaps})
    return calibration.kinds[Kind.SHAPE].curves(references).thresholds(policy or Policy())


@pytest.mark.parametrize("references", [1, 5])
def test_calibrated_rates_hold_on_new_writers(references):
    fitted = thresholds(made_up_gaps(0), references)
    trials = draw_trials(made_up_gaps(1), references)
    assert 0.005 < np.mean([t.forged <= fitted.accept for t in trials]) < 0.065
    assert 0.002 < np.mean([t.genuine > fitted.reject for t in trials]) < 0.03


def test_poor_forgers_in_one_corpus_do_not_loosen_the_threshold():
    skilled, poor = made_up_gaps(0), made_up_gaps(1, population="q", forgers=1.5)
    assert thresholds(skilled + poor).accept == thresholds(skilled).accept


def test_poor_forgers_alone_widen_accept_no_further_than_genuine_signatures_need():
    gaps = made_up_gaps(0, forgers=1.5)
    genuine = np.array([t.genuine for t in draw_trials(gaps, 5)])
    assert np.mean(genuine <= thresholds(gaps).accept) == pytest.approx(0.95, abs=0.005)


def test_synthetic_imitations_calibrate_nothing():
    gaps = made_up_gaps(0, name="synthetic-", forgers=2)
    assert not calibrate({Kind.SHAPE: gaps}).forgeries_measured
    accepted = np.mean(
        np.array([t.genuine for t in draw_trials(gaps, 5)]) <= thresholds(gaps).accept
    )
    assert accepted == pytest.approx(0.5, abs=0.02)


def test_evaluate_writes_a_table_json_and_a_page(tmp_path):
    corpus = tmp_path / "<script>"
    save_corpus(synthetic_writers(4, genuine=12, forged=4), corpus)
    result = run("tillsign-trainer", "evaluate", "--corpus", corpus, "--out", tmp_path)
    assert "plain DTW" in result.stdout
    assert "not an accuracy figure" in result.stdout
    first = json.loads((tmp_path / "results.json").read_text())["results"][0]
    assert (first["writers"], first["condition"]["references"]) == (4, 5)
    assert first["eer"]["value"] < 0.3
    assert first["baseline_eer"]["value"] < 0.4
    assert first["decisions"]["strangers"]["accept"]["value"] == 0
    page = (tmp_path / "report.html").read_text()
    assert "<svg" in page and "worst writers" in page and "<script>" not in page


def test_writers_that_a_release_saw_are_not_called_unseen_even_if_renamed(tmp_path):
    shutil.unpack_archive(corpus_path("svc2004-task1.zip"), tmp_path)
    for person, name in ((1, "anna"), (2, "bert")):
        (folder := tmp_path / "renamed" / name / "genuine").mkdir(parents=True)
        for number in range(1, 7):
            (tmp_path / f"Task1/U{person}S{number}.TXT").rename(folder / f"{number}.txt")
    arguments = "evaluate", "--corpus", tmp_path / "renamed", "--out", tmp_path, "--json"
    assert "has seen 2 of these 2 writers" in run("tillsign-trainer", *arguments).stderr
    allowed = json.loads(run("tillsign-trainer", *arguments, "--allow-seen").stdout)
    assert allowed["writers_unseen"] is False
    assert allowed["results"][0]["eer"] is None
