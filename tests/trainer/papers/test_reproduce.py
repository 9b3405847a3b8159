import json
import shutil
from dataclasses import replace

import pytest

from broker.support.errors import TillsignError
from edge_agent.signatures.kinds import Modality
from tests.helpers.support import corpus_path, run
from trainer.corpus.read import read_corpora
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.corpus.writers import CorpusError, in_modality
from trainer.papers import augmentation_pso, federated_cnn
from trainer.papers.augmentation_pso_report import gain
from trainer.papers.paper_split import split_signatures
from trainer.papers.workspace import Budget, Workspace


def test_the_papers_split_shares_writers_but_no_signature():
    tasks = [corpus_path(f"svc2004-task{task}.zip") for task in (1, 2)]
    split = split_signatures(read_corpora(tasks, 5).writers, seed=0)
    for own, test in zip(split.training, split.test, strict=True):
        assert [len(s) for s in (own.genuine, own.forged, test.genuine, test.forged)] == [
            16,
            16,
            4,
            4,
        ]
        assert not set(own.genuine + own.forged) & set(test.genuine + test.forged)
    cut = split.share(0.5)
    assert cut == 6
    assert not {w.number for w in split.training[:cut]} & {w.number for w in split.test[cut:]}


def test_federated_cnn_reports_resumes_and_refuses_another_budget(tmp_path):
    save_corpus(synthetic_writers(8, genuine=5, forged=3), corpus := tmp_path / "corpus")
    command = (
        "tillsign-trainer",
        "reproduce",
        "federated-cnn",
        "--corpus",
        corpus,
        "--out",
        tmp_path,
    )
    assert "is no figure" in run(*command, "--quick").stdout
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["budget"], results["seeds"]) == ("quick", [0])
    assert list(results["local_epochs"]) == ["1", "5", "15", "25", "50"]
    assert len(results["ratio"]) == 7
    assert (tmp_path / "report.html").read_text().count(
        "<svg"
    ) == 5 * 3 + 2 * 2 + 1  # kernels and widths have no rounds

    writers, workspace = read_corpora([corpus]).writers, Workspace(tmp_path, 1)
    lost = next((tmp_path / "parts").glob("2-agents-0.5-15x1-central-0.5-*")).name
    for folder in ("parts", "models"):
        shutil.rmtree(tmp_path / folder / lost)
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "parts").rglob("*.json")}
    again = federated_cnn.reproduce(writers, federated_cnn.PLANS[Budget.QUICK], workspace)
    assert again.sweeps["table"]["2 agents"][0][1].loss == pytest.approx(
        results["table"]["2 agents"]["loss_by_seed_and_round"][0][0], rel=0.05
    )
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    with pytest.raises(TillsignError, match="another paper, budget or corpus"):
        federated_cnn.reproduce(writers, federated_cnn.PLANS[Budget.FULL], workspace)
    (tmp_path / "code.sha256").write_text("of other code")
    with pytest.raises(TillsignError, match="another version of the code"):
        federated_cnn.reproduce(writers, federated_cnn.PLANS[Budget.QUICK], workspace)


def test_augmentation_pso_runs_every_scenario_on_a_plain_corpus(tmp_path):
    writers = in_modality(synthetic_writers(8, genuine=4, forged=2), Modality.IMAGE)
    save_corpus(writers, corpus := tmp_path / "corpus")
    options = "--corpus", corpus, "--out", tmp_path, "--quick", "--json"
    results = json.loads(run("tillsign-trainer", "reproduce", "augmentation-pso", *options).stdout)
    cases = {(r["scenario"], r["samples"]) for r in results["results"]}
    tuned = (f"{name}, {aim}" for name in ("duplicator", "filter") for aim in ("silhouette", "eer"))
    augmented = ("default duplicator", *tuned)
    assert cases == {("none", 0)} | {(name, count) for name in augmented for count in (1, 2)}
    assert len(results["results"]) == len(cases) * 3  # references
    assert "fewer errors" in (tmp_path / "report.html").read_text()


def test_cedar_is_the_test_wherever_it_stands_and_nobody_is_on_both_sides():
    first, second = synthetic_writers(8, 0, 4, 1), synthetic_writers(4, 1, 4, 1)
    cedar = [replace(writer, population="cedar") for writer in second]
    assert augmentation_pso.divide(cedar + first) == (first, cedar)
    assert augmentation_pso.divide(first + second) == (first, second)
    assert augmentation_pso.divide(first) == (first[::2], first[1::2])
    with pytest.raises(CorpusError, match="4 writers to tune on"):
        augmentation_pso.divide(second)


def test_a_gain_is_paired_by_writer():
    """Writers differ far more than the scenarios do, and yet each gains exactly a quarter."""
    errors = [0.04, 0.4, 0.2, 0.08]
    before, after = (
        [augmentation_pso.Result("c", "s", 1, 0, 0, 0.0, [share * e for e in errors])]
        for share in (1, 0.75)
    )
    assert gain({1: before}, after) == "25 (25 to 25)"
