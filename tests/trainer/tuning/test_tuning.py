import json
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from edge_agent import Kind, TillsignError
from edge_agent.augment import pen
from edge_agent.augment.augmenters import Augmentation, AugmenterName
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import Release
from tests.helpers.support import run
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.corpus.writers import hashes_of
from trainer.training.tuned import load_tuned
from trainer.tuning import objectives
from trainer.tuning import tune as tuning
from trainer.tuning.search import Objective, Search
from trainer.tuning.swarm import minimise

WRITERS = synthetic_writers(3, genuine=6, forged=3)
SMALL = Search(AugmenterName.PEN, signatures=5, particles=4, iterations=3)
LIMITS = np.array([[10.0, 100.0], [0.0, 1.0]])


def test_each_swarm_finds_its_own_minimum_within_the_limits():
    targets = np.array([[[30, 60], [0.2, 0.4]], [[70, 90], [0.5, 0.9]]])

    def cost(_, positions):
        assert (positions[..., 0] <= positions[..., 1]).all()
        assert ((positions >= LIMITS[:, :1]) & (positions <= LIMITS[:, 1:])).all()
        return (((positions - targets[:, None]) / LIMITS[:, 1:]) ** 2).sum(axis=(2, 3))

    swarm = minimise(cost, LIMITS, (40, 2, 15), np.random.default_rng(0))
    np.testing.assert_allclose(swarm.best, targets, rtol=0.03)


def test_a_swarm_with_fading_follows_a_minimum_that_moves():
    def cost(iteration, positions):
        return 1 + (iteration > 0) * (0.1 + abs(positions[..., 1, 0] - 0.3))

    stale, fresh = (
        minimise(cost, LIMITS, (12, 1, 15), np.random.default_rng(0), fading).best[0, 1, 0]
        for fading in (0, 0.2)
    )
    assert abs(fresh - 0.3) < 0.02 < abs(stale - 0.3)


def test_the_silhouette_grows_as_duplicates_stray(starter):
    matcher = load_matcher(starter.model)
    subject = objectives.subject_of(matcher, *WRITERS[:2], 6, Kind.PRESSURE)
    wildest = {name: (high, high) for name, (_, high) in pen.LIMITS.items()}
    usual, wild = (
        objectives.silhouette(
            matcher, subject, Augmentation("pen", ranges, duplicates=1), np.random.default_rng(0)
        )
        for ranges in (pen.DEFAULTS, wildest)
    )
    assert 0 <= usual < wild


@pytest.mark.parametrize("objective", Objective)
def test_a_resumed_search_equals_an_unbroken_one(tmp_path, starter, monkeypatch, objective):
    search = structs.replace(SMALL, objective=objective)
    unbroken = tuning.tune(starter, WRITERS, search, tmp_path / "a", jobs=1)
    assert set(unbroken.tuned.seen) == hashes_of(WRITERS)
    tuning.tune(starter, WRITERS, structs.replace(search, iterations=2), tmp_path / "b", jobs=1)
    calls, costs = [], tuning._costs
    monkeypatch.setattr(tuning, "_costs", lambda *given: calls.append(1) or costs(*given))
    assert tuning.tune(starter, WRITERS, search, tmp_path / "b", jobs=1).tuned == unbroken.tuned
    assert len(calls) == 1
    with pytest.raises(TillsignError, match="other settings"):
        tuning.tune(starter, WRITERS[1:], search, tmp_path / "b", jobs=1)


def test_the_command_gives_one_result_on_any_number_of_processes(tmp_path):
    save_corpus([replace(writer, forged=[]) for writer in WRITERS], tmp_path / "corpus")
    options = "--corpus", tmp_path / "corpus", "--particles", 3, "--iterations", 2, "--json"
    one, two = (
        run("tillsign-trainer", "tune", *options, "--jobs", n, "--out", tmp_path / str(n)).stdout
        for n in (1, 2)
    )
    assert one == two
    assert set(json.loads(one)["ranges"]) == set(load_tuned(tmp_path / "1/tuned.json").ranges)
    assert (tmp_path / "1/tuning.html").read_text().count("<svg") == 1 + 3 * 4


def test_what_cannot_be_tuned_is_refused(tmp_path, starter):
    with pytest.raises(TillsignError, match="it takes signet"):
        tuning.tune(starter, WRITERS, Search(AugmenterName.FILTER), tmp_path)
    provenance = structs.replace(starter.manifest.provenance, trained_on=list(hashes_of(WRITERS)))
    knowing = Release(starter.model, structs.replace(starter.manifest, provenance=provenance))
    with pytest.raises(TillsignError, match="never trained on"):
        tuning.tune(knowing, WRITERS, structs.replace(SMALL, objective=Objective.EER), tmp_path)
    (tmp_path / "t").write_text('{"augmenter": "filter", "ranges": {"sigma": [0.7, 0.2]}}')
    with pytest.raises(TillsignError, match="sigma must rise"):
        load_tuned(tmp_path / "t")
