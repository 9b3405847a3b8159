import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from edge_agent import Kind, Modality, Policy, Verifier
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import starter_path
from tests.helpers.support import corpus_path, run, writer
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.evaluation import calibrate as calibrating
from trainer.evaluation.calibrate import calibrate
from trainer.evaluation.metrics import equal_error, pooled_eer, pooled_rate, rate_bound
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
            # A till keeps its templates in 8 bits.
            assert [curves.score(d) for d in distances] == pytest.approx(expected, abs=5e-3)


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


def test_the_bound_counts_writers_and_not_attempts():
    def bound(hits, attempts=100):
        return rate_bound(np.array(hits)[:, None], np.full(len(hits), attempts))[0]

    assert bound([1] * 5 + [0] * 95, 1) == pytest.approx(0.0857, abs=1e-3)  # Wilson's, for 5 of 100
    assert 0.05 < bound([5] * 500) < bound([5] * 10) < bound([50] + [0] * 9)
    assert bound([0] * 5, 10**6) > 0.04
    assert bound([0, 0], 0) == 1


def test_five_writers_keep_the_promise_only_with_the_bound(monkeypatch):
    gaps = made_up_gaps(0)
    for number, table in enumerate(gaps):  # some signatures are easier to imitate
        table.forged[:] *= np.random.default_rng(number).lognormal(0, 0.1)
    forged = np.array([t.forged for t in draw_trials(gaps, 1)])
    monkeypatch.setattr(calibrating, "MAX_REFERENCES", 1)

    def misses():
        limits = (thresholds(gaps[start : start + 5], 1).accept for start in range(0, 40, 5))
        return sum(np.mean(forged <= limit) > 0.05 for limit in limits)

    assert misses() == 0
    monkeypatch.setattr(calibrating, "FEW_WRITERS", 0)
    assert misses() >= 2


def test_poor_forgers_in_one_corpus_do_not_loosen_the_threshold():
    skilled, poor = made_up_gaps(0), made_up_gaps(1, population="q", forgers=1.5)
    assert thresholds(skilled + poor).accept == thresholds(skilled).accept


def test_the_threshold_holds_for_the_pace_at_which_forgers_do_best():
    recorded, better = made_up_gaps(0), made_up_gaps(0, forgers=0.3)
    paced = [
        replace(table, hurried={"quick": quick.forged, "too quick": 2 * table.forged})
        for table, quick in zip(recorded, better, strict=True)
    ]
    with_margin = thresholds(better, policy=Policy(0.05 * calibrating.HURRIED_MARGIN)).accept
    assert thresholds(paced).accept == pytest.approx(with_margin, abs=0.003)
    assert with_margin < thresholds(better).accept < thresholds(recorded).accept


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


def test_evaluate_writes_scores_a_comparison_and_a_page(tmp_path, starter):
    corpus = tmp_path / "<script>"
    save_corpus(synthetic_writers(4, genuine=12, forged=4), corpus)
    forgery = next(corpus.glob("*/forged/*"))
    forgery.rename(forgery.with_name("<script>.csv"))
    lax = structs.replace(
        starter.manifest.calibration.kinds[Kind.PRESSURE].curves(5),
        forgeries=[99.0] * 14,
        strangers=[99.0] * 14,
        genuine=[99.0] * 14,
    )
    kinds = starter.manifest.calibration.kinds
    kinds = {kind: structs.replace(kinds[kind], by_references=[lax]) for kind in kinds}
    calibration = structs.replace(starter.manifest.calibration, kinds=kinds)
    replace(starter, manifest=structs.replace(starter.manifest, calibration=calibration)).save(
        tmp_path / "lax"
    )
    options = "--model", tmp_path / "lax", "--compare", starter_path(Modality.PEN)
    options += "--forgeries-accepted", 0.02, "--jobs", 1
    result = run("tillsign-trainer", "evaluate", "--corpus", corpus, "--out", tmp_path, *options)
    assert "100% of forgeries accepted, where at most 2% is promised" in result.stdout
    assert "plain DTW" in result.stdout
    assert "not an accuracy figure" in result.stdout
    found = json.loads((tmp_path / "results.json").read_text())
    first, (eer, forgeries, *_) = found["results"][0], found["comparison"]
    assert eer["change"] == {"value": 0, "low": 0, "high": 0}
    assert forgeries["change"]["low"] > 0.5
    assert [p["missed"] for p in first["promises"].values()] == [True, True, False]
    ours, theirs = (
        [
            row
            for row in csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines())
            if [*row.values()][:4] == [*map(str, first["condition"].values())]
        ]
        for name in ("scores.csv", "scores-compared.csv")
    )
    genuine, forged = (
        np.array([float(row["distance"]) for row in ours if row["truth"] == truth])
        for truth in ("genuine", "forged")
    )
    assert equal_error(genuine, forged)[0] == pytest.approx(first["eer"]["value"])
    for row in ours:
        assert row["nearest_reference"].startswith(f"{row['writer']}/genuine/")
        assert row["file"].startswith(f"{row['writer']}/{row['truth']}/") is (
            row["truth"] != "stranger"
        )
    assert {row["truth"] for row in theirs} == {"genuine", "forged"}  # no stranger is accepted
    assert (first["writers"], first["condition"]["references"]) == (4, 5)
    assert first["eer"]["value"] < 0.3
    assert first["baseline_eer"]["value"] < 0.4
    page = (tmp_path / "report.html").read_text()
    assert "<svg" in page and "worst writers" in page and "<script>" not in page
    assert "MISSED" in page and "accept up to" in page and "nearest reference" in page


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
