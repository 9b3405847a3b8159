import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from sklearn.svm import SVC

from broker.protocol.messages import Training
from edge_agent import Kind, Modality, TillsignError, Verifier
from edge_agent.learning.episodes import Signer
from edge_agent.learning.loading import load_learner
from edge_agent.matchers.loading import load_matcher
from edge_agent.matchers.svm import NEGATIVES
from edge_agent.release.file import load_release, starter_path
from edge_agent.release.spec import Network
from tests.helpers.support import run
from tests.trainer.training.test_training import trainer
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.corpus.writers import in_modality, with_cards
from trainer.evaluation.calibrate import calibrate, calibration_gaps
from trainer.networks.description import recipe_for
from trainer.networks.signet import SigNet
from trainer.training import release as exporting
from trainer.training import train as training
from trainer.training.checkpoint import load_checkpoint
from trainer.training.tuned import load_tuned

pytestmark = pytest.mark.xdist_group("torch")

*WRITERS, CUSTOMER, STRANGER = in_modality(
    synthetic_writers(10, genuine=6, forged=3), Modality.IMAGE
)
QUICK = "--particles", 2, "--iterations", 2, "--signatures", 3, "--writers", 2, "--jobs", 1


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    save_corpus(WRITERS, folder := tmp_path_factory.mktemp("scans"))
    return "--corpus", folder


@pytest.fixture(scope="module")
def signet(tmp_path_factory, corpus):
    out = tmp_path_factory.mktemp("signet")
    trainer("train", *corpus, "--network", "signet", "--width", 6, "--steps", 40, "--out", out)
    trainer("export", out)
    return out / "signet.tillsign"


def test_signet_at_full_width_is_the_published_one():
    shapes = [tuple(p.shape) for p in SigNet(96).parameters() if p.ndim > 1]
    assert [shape[0] for shape in shapes] == [96, 256, 384, 384, 256, 2048, 2048]
    assert shapes[5] == (2048, 3840)


def test_a_signet_release_enrols_a_first_customer(tmp_path, signet):
    with Verifier(tmp_path, signet) as till:
        till.enrol("c", CUSTOMER.genuine[:1])
        own, other = (till.verify("c", w.genuine[1]) for w in (CUSTOMER, STRANGER))
    assert own.model.startswith("signet")
    assert own.score > other.score


def test_the_stored_svm_is_scikit_learns_with_the_skew_weight(signet):
    model = load_release(signet).model
    matcher, negatives = load_matcher(model), model.weights[NEGATIVES]
    own = np.concatenate(matcher.embed(CUSTOMER.genuine, Kind.IMAGE))
    deviation = np.maximum(negatives.std(axis=0), 0.1 * negatives.std(axis=0).mean())
    svm = SVC(gamma=1 / len(deviation), class_weight={1: len(negatives) / 3})
    svm.fit(np.vstack([own[:3], negatives]) / deviation, [1] * 3 + [0] * len(negatives))
    ours = matcher.distances(matcher.template(CUSTOMER.genuine[:3], Kind.IMAGE), own[3:])
    np.testing.assert_allclose(-ours, svm.decision_function(own[3:] / deviation), atol=5e-3)


@pytest.mark.parametrize(("with_them", "duplicates"), [(0.1, 16), (0.3, 0)])
def test_a_tuned_filter_is_used_only_if_validation_gains(
    tmp_path, corpus, signet, monkeypatch, with_them, duplicates
):
    trainer("tune", *corpus, *QUICK, "--model", signet, "--augmenter", "filter", "--out", tmp_path)
    monkeypatch.setattr(
        exporting, "headline_eer", lambda m, *_: with_them if m.duplicates_for(1) else 0.2
    )
    tuned = tmp_path / "tuned.json"
    trainer("export", signet.parent, "--augmentation", tuned, "--out", tmp_path / "model")
    augmentation = load_release(tmp_path / "model").model.spec.augmentation
    assert (augmentation.ranges, augmentation.duplicates) == (load_tuned(tuned).ranges, duplicates)


def test_training_keeps_a_tuned_duplicator_that_validates_better(tmp_path, corpus, monkeypatch):
    trainer("tune", *corpus, *QUICK, "--out", tmp_path)
    assert (tmp_path / "tuning.html").read_text().count("<image") == 2 * 4
    monkeypatch.setattr(
        training, "headline_eer", lambda m, _: 0.1 if m.model.spec.augmentation.training else 0.2
    )
    options = "--augmentation", tmp_path / "tuned.json", "--steps", 4, "--out", tmp_path / "run"
    trainer("train", *corpus, *options)
    kept, plain = (load_checkpoint(tmp_path / folder) for folder in ("run", "run/plain"))
    assert kept.run.augmentation.training
    assert not np.array_equal(kept.weights["stem.weight"], plain.weights["stem.weight"])


def test_evaluate_scores_scans_and_a_pen_model_refuses_them(tmp_path, corpus):
    output = trainer("evaluate", *corpus, "--out", tmp_path, "--json")
    results = json.loads(output.splitlines()[-1])["results"]
    assert [result["condition"]["references"] for result in results] == [5, 3, 1]
    assert results[0]["strangers_eer"]["value"] < 0.05
    with pytest.raises(TillsignError, match="needs an image model"):
        trainer("evaluate", *corpus, "--model", starter_path(Modality.PEN))


def test_a_new_matcher_keeps_the_finder_of_the_file_that_it_replaces(tmp_path):
    starter = load_release(starter_path(Modality.IMAGE))
    starter.save(out := tmp_path / "image.tillsign")
    (tmp_path / "c.json").write_bytes(msgspec.json.encode(starter.manifest.calibration))
    training.train(WRITERS[:2], recipe_for(Network.IMAGE, steps=2, validation_share=0.0), tmp_path)
    trainer("export", tmp_path, "--calibration", tmp_path / "c.json")
    assert load_release(out).name != starter.name
    assert load_release(out).finder.name == starter.finder.name


def test_scans_and_pens_of_the_same_people_calibrate_cards():
    pens = [replace(w, corpus="bank", population="bank") for w in WRITERS[:3]]
    scans = [replace(w, corpus="bank-scans", population="bank-scans") for w in pens]
    scans = [
        replace(w, genuine=[replace(s, name=f"{n}.png") for n, s in enumerate(w.genuine)])
        for w in scans
    ]
    pens = [
        replace(w, genuine=[replace(s, name=f"{n}.csv") for n, s in enumerate(w.genuine)])
        for w in pens
    ]
    everyone = with_cards(pens + scans)
    # No signing is on both sides.
    assert [s.name for s in everyone[-1].genuine] == [
        "0.png",
        "1.png",
        "2.png",
        "3.csv",
        "4.csv",
        "5.csv",
    ]
    matcher = load_matcher(load_release(starter_path(Modality.IMAGE)).model)
    without, with_them = (calibrate(calibration_gaps(matcher, w)) for w in (pens + scans, everyone))
    assert without.cards is None and with_them.cards
    assert without.kinds == with_them.kinds


def test_tills_federate_the_image_network(tmp_path):
    save_corpus(in_modality(synthetic_writers(16, 0, 6, 3), Modality.IMAGE), tmp_path / "scans")
    options = "--corpus", tmp_path / "scans", "--agents", 2, "--rounds", 1, "--start-epochs", 0
    result = run("tillsign-trainer", "simulate", *options, "--out", tmp_path, "--json")
    story = json.loads(result.stdout)
    assert (story["rounds_completed"], story["updates_received"]) == (1, 2)


def test_fine_tuning_moves_every_layer_of_the_image_network():
    model = load_release(starter_path(Modality.IMAGE)).model
    genuine_only = [Signer(writer.genuine, []) for writer in WRITERS[:2]]
    tuned = load_learner(model).fine_tune(
        model.weights, genuine_only, Training(), np.random.default_rng(0)
    )
    assert all(
        0 < np.abs(tuned[name] - start).max() < 0.01 for name, start in model.weights.items()
    )
