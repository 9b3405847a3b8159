import json
import os
import shutil

import pytest

from broker.support.parallel import mapped
from edge_agent import Kind, Modality, PenSignature, Verifier
from edge_agent.desk.batch import MANY
from edge_agent.signatures.signature import as_modality
from tests.helpers.support import require, run, save, writer
from trainer.corpus.synthetic import synthetic_writer


def test_a_batch_gives_each_claim_its_own_verdict(till):
    till.enrol("other", writer(2).genuine[:3])
    till.enrol("other", [as_modality(s, Modality.IMAGE) for s in writer(2).genuine[:2]], add=True)
    queries = writer(1).genuine[8:] + writer(2).genuine[8:]
    queries[3] = PenSignature(queries[3].xy, queries[3].starts)
    assert queries[3].kind is Kind.RHYTHM
    claims = [(name, query) for query in queries for name in ("c-17", "other")]
    claims.insert(5, ("other", as_modality(queries[-1], Modality.IMAGE)))
    together, alone = till.score_many(claims), [till.score(*claim) for claim in claims]
    assert [(v.customer, v.decision) for v in together] == [(v.customer, v.decision) for v in alone]
    assert [v.score for v in together] == pytest.approx([v.score for v in alone], abs=1e-4)
    assert till.score_many([]) == []


def test_many_files_on_two_cores_give_what_one_core_gives(tmp_path):
    require(hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1, "two cores")
    own = synthetic_writer(1, genuine=MANY, forged=8)
    with Verifier(tmp_path / "one") as till:
        till.enrol("c", own.genuine[:5])
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    files = save(tmp_path, own.genuine[5:40] + own.forged + own.genuine[38:])
    files.insert(20, tmp_path / "missing.csv")
    one_core = {"preexec_fn": lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})}
    one, two = (
        run("tillsign", "verify", "c", *files, "--json", "--home", tmp_path / home, **options)
        for home, options in (("one", one_core), ("two", {}))
    )
    assert (two.returncode, two.stdout) == (2, one.stdout)
    lines = list(map(json.loads, two.stdout.splitlines()))
    assert [line["file"] for line in lines] == list(map(str, files))
    assert "replay" in lines[44]["reasons"][0]
    assert run("tillsign", "verify", "nobody", *files, "--home", tmp_path / "two").returncode == 4


def test_work_comes_back_in_order_and_so_do_errors():
    assert list(mapped(abs, range(-200, 0), 2)) == list(range(200, 0, -1))
    with pytest.raises(ValueError, match="'x'"):
        list(mapped(int, ["1", "x"], 2))
