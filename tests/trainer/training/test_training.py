import json
import os
import socket
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from broker.fleet.local import free_port
from edge_agent import Policy, TillsignError, Verifier
from edge_agent.learning.episodes import align_episode, draw_episode
from edge_agent.matchers.aligner import Aligner
from edge_agent.release.file import load_release
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network, new_spec
from tests.helpers.support import run, writer
from trainer.commands.main import app
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.corpus.writers import hashes_of, hold_out
from trainer.export.graphs import graph_of
from trainer.networks.description import Setup, recipe_for
from trainer.networks.elastic import Episodes, paired
from trainer.training import train as training
from trainer.training.checkpoint import Run, load_checkpoint
from trainer.training.cross_validate import cross_validate
from trainer.training.processes import Processes
from trainer.training.release import export_release

# These share one process, which exports the graphs once.
pytestmark = pytest.mark.xdist_group("torch")

WRITERS = synthetic_writers(8, genuine=8, forged=4)
SHORT = recipe_for(Network.PEN, steps=12, validation_share=0)


def trainer(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_training_lowers_the_loss():
    short = Run(recipe_for(Network.PEN, steps=150), [], [], [])
    losses = list(training.Trainer(short, WRITERS, Processes("cpu"), None).steps())
    assert losses[-1] < 0.7 * losses[10]


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    unbroken = training.train(WRITERS, SHORT, tmp_path / "a", device=Device.CPU)
    steps = training.Trainer.steps

    def interrupted(self):
        for loss in steps(self):
            if self.step == 7:
                raise KeyboardInterrupt
            yield loss

    monkeypatch.setattr(training, "CHECKPOINT_STEPS", 5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training.Trainer, "steps", interrupted)
        training.train(WRITERS, SHORT, tmp_path / "b", device=Device.CPU)
    with pytest.raises(TillsignError, match="stopped at step 5 of 12"):
        export_release(load_checkpoint(tmp_path / "b"), [])
    resumed = training.train(WRITERS, SHORT, tmp_path / "b", device=Device.CPU)
    for name, tensor in unbroken.weights.items():
        assert np.array_equal(resumed.weights[name], tensor)
    curves = [(tmp_path / name / "curves.csv").read_text("utf-8-sig").splitlines() for name in "ab"]
    assert curves[0] == curves[1] and len(curves[0]) == 13
    assert float(curves[0][-1].split(",")[1]) > 0
    assert "<svg" in (tmp_path / "b" / "curves.html").read_text("utf-8")
    with pytest.raises(TillsignError, match="other settings or writers"):
        training.train(WRITERS[1:], SHORT, tmp_path / "b")


def test_two_processes_under_torchrun_train_as_one_does(tmp_path):
    save_corpus(WRITERS, tmp_path / "corpus")
    options = "train", "--corpus", tmp_path / "corpus", "--steps", 6, "--validation-share", 0
    trainer(*options, "--batches", 2, "--out", tmp_path / "one")
    trainer(*options, "--out", tmp_path / "half")
    launch = f"--nproc-per-node=2 --master-addr=127.0.0.1 --master-port={free_port()} -m trainer"
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    result = run("torchrun", *launch.split(), *options, "--out", tmp_path / "two", env=loopback)
    assert result.returncode == 0, result.stderr
    one, two, half = (load_checkpoint(tmp_path / name) for name in ("one", "two", "half"))
    assert one.run == two.run
    for name, tensor in one.weights.items():
        np.testing.assert_allclose(two.weights[name], tensor, atol=1e-5)
        assert not np.allclose(half.weights[name], tensor, atol=1e-4)


def test_mixed_precision_keeps_the_loss_and_float32_gradients():
    graph = partial(graph_of, SHORT.layout)
    method, losses = Episodes(Setup(SHORT, new_spec(Network.PEN), WRITERS, "cpu", graph)), []
    for method.mixed in (False, True):
        losses.append(method(0, np.random.default_rng(0)))
    losses[1].backward()
    assert 0 < abs(losses[1] / losses[0] - 1) < 0.05
    assert all(p.grad.dtype == p.dtype and p.grad.isfinite().all() for p in method.parameters())


def test_steps_are_paired_for_a_gpu_as_they_are_on_a_till(starter):
    episode = draw_episode(starter.model.spec, WRITERS, 0, np.random.default_rng(0), round_up=True)
    rows = np.random.default_rng(0).standard_normal((len(episode.mask), 38), np.float32)
    rows *= 2.5**0.5 / np.linalg.norm(rows, axis=1, keepdims=True)
    expected = align_episode(episode, rows, Aligner(starter.model.graphs).align)
    for name, tensor in paired(episode, torch.tensor(rows)).items():
        np.testing.assert_allclose(tensor.numpy(), expected[name], rtol=1e-5)


def test_a_retailer_goes_from_genuine_signatures_to_a_working_till(tmp_path):
    genuine_only = [replace(w, name=f"w{w.number}", forged=[]) for w in WRITERS]
    save_corpus(genuine_only, tmp_path / "corpus")
    trainer("train", "--corpus", tmp_path / "corpus", "--out", tmp_path, "--steps", 60)
    assert "unmeasured" in trainer("export", tmp_path, "--genuine-rejected", 0.01)
    manifest = load_release(tmp_path / "pen.tillsign").manifest
    assert manifest.policy == Policy(genuine_rejected=0.01)
    assert manifest.provenance.calibrated_on
    assert not set(manifest.provenance.calibrated_on) & set(manifest.provenance.trained_on)
    with Verifier(tmp_path / "home", tmp_path / "pen.tillsign") as till:
        till.enrol("c", writer(30).genuine[:5])
        assert till.verify("c", writer(30).genuine[6]).decision != "reject"
        assert till.verify("c", writer(31).genuine[6]).decision == "reject"


def test_an_own_model_comes_from_synthetic_writers_and_volunteers(tmp_path):
    save_corpus(WRITERS[:4], synthetic := tmp_path / "synthetic")
    save_corpus([replace(w, name=f"v-{w.number}") for w in WRITERS[4:]], tmp_path / "volunteers")
    trainer("train", "--corpus", synthetic, "--out", tmp_path / "first", "--steps", 5)
    both = "--corpus", synthetic, "--corpus", tmp_path / "volunteers"
    trainer("train", *both, "--start", tmp_path / "first", "--out", tmp_path, "--steps", 5)
    assert "calibrated on 2 writers" in trainer("export", tmp_path)
    manifest = load_release(tmp_path / "pen.tillsign").manifest
    assert manifest.provenance.corpora == ["synthetic", "volunteers"]
    assert manifest.calibration.forgeries_measured


def test_export_will_not_calibrate_on_training_writers(tmp_path):
    with pytest.raises(TillsignError, match="cannot calibrate it"):
        export_release(training.train(WRITERS, SHORT, tmp_path), WRITERS[:2])


def test_a_start_carries_its_writers_into_the_provenance(tmp_path):
    training.train(WRITERS[:4], SHORT, tmp_path / "first")
    start = training.load_start(tmp_path / "first")
    assert set(training.train(WRITERS[4:], SHORT, tmp_path, start=start).run.seen) == hashes_of(
        WRITERS
    )


def test_cross_validation_keeps_each_fold_unseen(tmp_path):
    save_corpus(WRITERS, tmp_path / "corpus")
    options = "--corpus", tmp_path / "corpus", "--out", tmp_path, "--steps", 5, "--jobs", 1
    output = trainer("evaluate", "--cross-validate", *options, "--json")
    result = json.loads(output.splitlines()[-1])["results"][0]
    assert (result["writers"], list(result["eer_by_fold"])) == (8, ["0", "1", "2", "3"])
    for fold in range(4):
        seen = load_release(tmp_path / f"fold-{fold}/pen.tillsign").manifest.provenance.seen
        assert set(seen) == hashes_of(w for w in WRITERS if w.fold != fold)

    options = "--corpus", tmp_path / "corpus", "--out", tmp_path / "all", "--steps", 5
    trainer("train", *options, "--validation-share", 0)
    exported = trainer("export", tmp_path / "all", "--calibration", tmp_path / "calibration.json")
    assert "calibrated on 8 writers" in exported


def test_folds_with_no_validation_writers_take_each_others_thresholds(tmp_path):
    writers = [replace(w, genuine=w.genuine[:3], forged=w.forged[:1], pool=2) for w in WRITERS]
    recipe = recipe_for(Network.PEN, steps=2, validation_share=0)
    parts, everyone = cross_validate(writers, recipe, tmp_path, Device.CPU)
    assert ([part.manifest.calibration.writers for part in parts], everyone.writers) == ([6] * 4, 8)
    for fold, part in enumerate(parts):
        assert set(part.manifest.provenance.seen) == hashes_of(w for w in writers if w.fold != fold)


def test_too_few_writers_are_refused():
    with pytest.raises(TillsignError, match="at least 4 writers"):
        hold_out(WRITERS[:3], 0.25, seed=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--steps", 5], "--steps is for training"),
        (["--validation-share", 0], "--validation-share is for training"),
        (["--network", "paper-cnn"], "holds the pen network, not paper-cnn"),
        (["--cross-validate", "--allow-seen"], "--allow-seen is for a release"),
    ],
)
def test_evaluate_refuses_an_option_that_it_would_ignore(tmp_path, options, cause):
    save_corpus(WRITERS[:2], tmp_path)
    with pytest.raises(TillsignError, match=cause):
        trainer("evaluate", "--corpus", tmp_path, *options)
