"""What version 0.1.0 wrote still works."""

import numpy as np

from broker.protocol.messages import Training
from edge_agent import Verifier
from edge_agent.federation.self_test import self_test
from edge_agent.matchers.loading import load_learner
from edge_agent.release.file import load_release
from edge_agent.release.runtime import Device
from tests.helpers.support import ROOT, writer
from trainer.networks.recipe import Recipe
from trainer.training.train import load_start, train

PEN = ROOT / "tests/released/pen-0.1.0.tillsign"


def test_its_release_verifies_and_its_customers_move_to_the_starter(tmp_path):
    self_test(load_release(PEN), Device.CPU)
    with Verifier(tmp_path, PEN) as till:
        till.enrol("c", writer(1).genuine[:5])
    for model in (PEN, None):
        with Verifier(tmp_path, model) as till:
            verdicts = [till.score("c", writer(n).genuine[6]) for n in (1, 2)]
        assert [verdict.decision for verdict in verdicts] == ["accept", "reject"]
        assert (verdicts[0].model == "pen-2959b66092de") == (model == PEN)


def test_its_release_fine_tunes_and_starts_a_training_run(tmp_path):
    model, writers = load_release(PEN).model, [writer(1), writer(2)]
    tuned = load_learner(model).fine_tune(
        model.weights, writers, Training(), np.random.default_rng(0)
    )
    run = train(writers, Recipe(steps=2, validation_share=0), tmp_path, start=load_start(PEN))
    for weights in (tuned, run.weights):
        moved = np.linalg.norm(weights["stem.weight"] - model.weights["stem.weight"])
        assert 0 < moved < 0.1 * np.linalg.norm(model.weights["stem.weight"])
