"""The model files that e15146a wrote still work. `released/models/make.py` made them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from broker.protocol.messages import Training
from edge_agent import Kind
from edge_agent.augment.augmenters import AugmenterName
from edge_agent.learning.loading import load_learner
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network
from tests.helpers.support import ROOT
from trainer.corpus.synthetic import synthetic_writers
from trainer.corpus.writers import in_modality
from trainer.networks.description import describe, recipe_for
from trainer.training.checkpoint import load_checkpoint
from trainer.training.train import train
from trainer.training.tuned import load_tuned
from trainer.tuning import tune as tuning
from trainer.tuning.search import Search

MODELS = ROOT / "tests/released/models"
EXPECTED = json.loads((MODELS / "expected.json").read_text())
*WRITERS, CUSTOMER, STRANGER = synthetic_writers(8, genuine=6, forged=3)


def released(name):
    return load_release(MODELS / f"{name}.tillsign")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_release_keeps_its_name_and_its_distances(name):
    release = released(name)
    assert release.name == EXPECTED[name]["name"]
    customer, stranger = in_modality([CUSTOMER, STRANGER], release.model.spec.modality)
    matcher = load_matcher(release.model)
    for kind in release.manifest.calibration.kinds:
        template = matcher.template(customer.genuine[:3], kind)
        queries = customer.genuine[5], customer.forged[0], stranger.genuine[0]
        distances = [matcher.compare(template, query, kind).distance for query in queries]
        assert distances == pytest.approx(EXPECTED[name]["distances"][kind], abs=1e-3)


@pytest.mark.parametrize("name", ["pen", "image", "paper-cnn"])
def test_a_release_fine_tunes(name):
    model = released(name).model
    signers = in_modality(WRITERS[:2], model.spec.modality)
    tuned = load_learner(model).fine_tune(
        model.weights, signers, Training(1, 4), np.random.default_rng(0)
    )
    assert 0 < np.abs(tuned["head.weight"] - model.weights["head.weight"]).max() < 0.1


@pytest.mark.xdist_group("torch")
def test_a_run_that_stopped_half_way_goes_on_from_its_weights(tmp_path):
    run = shutil.copytree(MODELS / "run", tmp_path / "run")
    stopped = load_checkpoint(run)
    assert stopped.run.step == 4
    recipe = recipe_for(Network.PEN, steps=8, width=4, learning_rate=0.002)  # the default then
    finished = train(WRITERS, recipe, run, device=Device.CPU)
    for name, tensor in stopped.weights.items():
        assert 0 < np.abs(finished.weights[name] - tensor).max() < 0.01


@pytest.mark.xdist_group("torch")
def test_weights_of_an_earlier_preprocessing_embed_alike_on_the_latest():
    old = released("pen").model
    stopped = load_checkpoint(MODELS / "run")
    new = replace(stopped, weights=describe(Network.PEN).upgraded(old.weights)).exported(False)
    before, after = (load_matcher(m).embed(CUSTOMER.genuine[:1], Kind.TIME)[0] for m in (old, new))
    np.testing.assert_allclose(before, after, atol=1e-5)


def test_a_search_is_replayed_from_its_journal(tmp_path, monkeypatch):
    shutil.copy(MODELS / "search/journal.json", tmp_path)
    monkeypatch.setattr(tuning, "_costs", lambda *_: pytest.fail("it searched again"))
    search = Search(AugmenterName.PEN, writers=2, signatures=3, particles=2, iterations=2)
    outcome = tuning.tune(released("pen"), WRITERS, search, tmp_path, jobs=1)
    assert outcome.tuned == load_tuned(MODELS / "search/tuned.json")
