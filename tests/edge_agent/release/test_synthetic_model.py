"""The shipped model that trained on no real signature."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from edge_agent import Decision, TillsignError, Verifier
from edge_agent.features.pen import frontend
from edge_agent.release.file import SYNTHETIC_PATH, load_release
from tests.helpers.support import run, save
from trainer.corpus.styles import Style
from trainer.corpus.synthetic import synthetic_writer, synthetic_writers
from trainer.corpus.writers import hashes_of
from trainer.training.train import load_start

CUSTOMER = synthetic_writer(1, style=Style.NAME)
STRANGER = synthetic_writer(2, style=Style.NAME)


def test_it_is_current_and_trained_on_synthetic_writers_alone():
    release = load_release("synthetic")
    assert release.manifest.provenance.corpora == ["synthetic"]
    assert release.model.spec.preprocessing == frontend.PREPROCESSING
    assert release.manifest.calibration.forgeries_measured
    assert set(release.manifest.calibration.kinds) == set(frontend.KINDS)
    # Or it could not be trained on, or checked, with the writers that users make.
    assert not hashes_of(synthetic_writers(2)) & set(release.manifest.provenance.seen)


@pytest.mark.parametrize("left_out", [(), ("pressure",), ("pressure", "time")])
def test_a_customer_enrolled_with_the_starter_is_verified_by_it(tmp_path, left_out):
    def captured(signature):
        return replace(signature, **dict.fromkeys(left_out))

    with Verifier(tmp_path) as till:
        till.enrol("c", [*map(captured, CUSTOMER.genuine[:5])])
    with Verifier(tmp_path, model="synthetic") as till:
        own, other = (till.verify("c", captured(w.genuine[6])) for w in (CUSTOMER, STRANGER))
    assert (own.decision, other.decision) == (Decision.ACCEPT, Decision.REJECT)
    assert own.model == load_release(SYNTHETIC_PATH).name


def test_the_commands_take_its_name(tmp_path):
    *references, query = save(tmp_path, CUSTOMER.genuine[:6])
    options = "--home", tmp_path / "home", "--model", "synthetic"
    assert run("tillsign", "enrol", "c", *references, *options).returncode == 0
    assert run("tillsign", "verify", "c", query, *options).returncode == 0
    pen = json.loads(run("tillsign", "status", "--json", *options).stdout)["pen"]
    assert (pen["trained_on"], pen["file"], pen["warnings"]) == (
        "synthetic",
        str(SYNTHETIC_PATH),
        [],
    )


def test_a_corpus_of_its_name_is_no_matter_but_a_file_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("synthetic").mkdir()
    assert load_start(Path("synthetic")).corpora == ["synthetic"]
    Path("synthetic").rmdir()
    Path("synthetic").write_bytes(b"another release")
    with pytest.raises(TillsignError, match="also a file here"):
        Verifier(tmp_path / "home", model="synthetic")
