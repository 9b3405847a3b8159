"""What every network must do. A new one is tested as soon as it is listed."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from broker.protocol.messages import Training
from edge_agent import Modality, ReleaseError, TillsignError, Verifier
from edge_agent.learning.loading import load_learner
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release, starter_path
from edge_agent.release.spec import Network
from tests.helpers.classifiers import assert_same_step, in_process
from trainer.corpus.synthetic import synthetic_writers
from trainer.corpus.writers import hold_out, in_modality
from trainer.export.check import TOLERANCE, check_export
from trainer.networks.description import recipe_for
from trainer.training.release import export_release
from trainer.training.train import train

# With the other tests of training, so that one process exports each graph once.
pytestmark = pytest.mark.xdist_group("torch")


@cache
def writers(modality):
    return in_modality(synthetic_writers(6, genuine=4, forged=2), modality)


def short_recipe(network):
    return recipe_for(network, steps=3)


@pytest.fixture(scope="module", params=Network)
def path(request, tmp_path_factory):
    """Of a release, a few steps into training."""
    recipe, out = short_recipe(request.param), tmp_path_factory.mktemp("run")
    known = writers(recipe.network.modality)[:4]
    validation = hold_out(known, recipe.validation_share, recipe.seed)[1]
    export_release(train(known, recipe, out), validation).save(out / "release")
    return out / "release"


def test_every_graph_agrees_with_torch(path):
    model = load_release(path).model
    errors = check_export(model, short_recipe(model.spec.network).layout)
    assert set(errors) == set(model.graphs)
    assert max(errors.values()) <= TOLERANCE


def test_it_matches_on_every_kind_that_it_is_calibrated_for(path):
    release = load_release(path)
    matcher, (*_, own, other) = load_matcher(release.model), writers(release.model.spec.modality)
    for kind in release.manifest.calibration.kinds:
        embeddings = matcher.embed([*own.genuine[:3], other.genuine[0]], kind)
        gaps = matcher.gaps(embeddings, embeddings[0])
        assert gaps.shape == (4,) and gaps[0] < gaps[1:].min()
        template = matcher.template(own.genuine[:3], kind)
        distance = matcher.compare(template, other.genuine[0], kind).distance
        assert distance == pytest.approx(matcher.distances(template, embeddings[3:])[0], abs=1e-3)


def test_a_till_verifies_with_it_or_says_why_not(path, tmp_path):
    release = load_release(path)
    if not release.model.spec.network.verifies:
        with pytest.raises(ReleaseError, match="looks at no references"):
            Verifier(tmp_path, path)
        return
    *_, own, other = writers(release.model.spec.modality)
    with Verifier(tmp_path, path) as till:
        till.enrol("c", own.genuine[:1])
        same, foreign = (till.score("c", writer.genuine[0]) for writer in (own, other))
    assert same.model == release.name
    assert same.score > foreign.score


def test_a_till_fine_tunes_it_or_says_why_not(path):
    model = load_release(path).model
    if not model.spec.network.traits.learner:
        with pytest.raises(ReleaseError, match="cannot be fine-tuned"):
            load_learner(model)
        return
    learner, signers = load_learner(model), writers(model.spec.modality)[4:]
    tuned = learner.fine_tune(model.weights, signers, Training(1, 2), np.random.default_rng(0))
    moved = [np.abs(tuned[name] - model.weights[name]).max() for name in learner.trained]
    assert tuned.keys() == model.weights.keys()
    assert 0 < np.median(moved) <= max(moved) < 0.1
    if model.spec.network.traits.matcher == "classifier":  # the reproduction's agents do the same
        recipe, training = short_recipe(model.spec.network), Training(1, 2, max_norm=1e6)
        assert_same_step(model.weights, tuned, in_process(recipe, model, [signers], training), 0.05)


@pytest.mark.parametrize("modality", Modality)
def test_the_starters_graphs_agree_with_torch(modality):
    model = load_release(starter_path(modality)).model
    assert set(check_export(model, recipe_for(model.spec.network).layout)) == set(model.graphs)


@pytest.mark.parametrize("name", ["align", "gaps"])
def test_the_comparison_with_torch_can_fail(starter, name):
    graphs = starter.model.graphs | {name: starter.model.graphs[name].replace(b"Log", b"Abs")}
    with pytest.raises(TillsignError, match=f"{name} graph differs"):
        check_export(replace(starter.model, graphs=graphs), recipe_for(Network.PEN).layout)


def test_a_setting_that_the_network_ignores_is_refused():
    assert recipe_for(Network.PAPER_CNN, kernel=11, steps=None).layout.kernel == 11
    with pytest.raises(TillsignError, match="pen network has no setting kernel"):
        recipe_for(Network.PEN, kernel=11)
