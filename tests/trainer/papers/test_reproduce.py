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
from trainer.papers.paper_split import deal_signatures, split_signatures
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


def test_shuffling_gives_each_signature_to_one_agent_and_every_agent_some_of_each_writer():
    writers = synthetic_writers(3, genuine=4, forged=4)
    hands = [set(signer.genuine + signer.forged) for (signer,) in deal_signatures(writers, 4)]
    assert sum(map(len, hands)) == len(set.union(*hands)) == 24
    assert all(hand & set(writer.genuine) for hand in hands for writer in writers)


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
    ) == 5 * 3 + 2 + 1  # kernels have no rounds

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
    augmented = ("default duplicator", "tuned duplicator", "tuned filter")
    assert cases == {("none", 0)} | {(name, count) for name in augmented for count in (1, 2)}
    assert len(results["results"]) == len(cases) * 3 * 2  # references, and inks
    assert "grey ink" in (tmp_path / "report.html").read_text()


def test_bhsig260_tunes_wherever_it_stands_and_nobody_is_on_both_sides():
    first, second = synthetic_writers(8, 0, 4, 1), synthetic_writers(4, 1, 4, 1)
    bhsig = [replace(writer, population="bhsig260-hindi") for writer in second]
    assert augmentation_pso.divide(first + bhsig) == (bhsig, first)
    assert augmentation_pso.divide(first + second) == (first, second)
    assert augmentation_pso.divide(first) == (first[::2], first[1::2])
    with pytest.raises(CorpusError, match="4 writers to tune on"):
        augmentation_pso.divide(second)
