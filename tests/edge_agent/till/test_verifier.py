import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge_agent import (
    Decision,
    DeviceError,
    EnrolmentError,
    Modality,
    Policy,
    ReleaseError,
    Verifier,
)
from edge_agent.release.file import Release
from edge_agent.store.captures import KEPT, Role
from edge_agent.till.models import installed_path
from tests.helpers.stores import captures
from tests.helpers.support import writer

OWN, OTHER = writer(1), writer(2)


def test_the_customer_is_accepted_and_others_are_not(till):
    verdict = till.verify("c-17", OWN.genuine[7])
    assert verdict.decision == "accept"
    assert 0.5 < verdict.score < 1
    assert till.verify("c-17", OTHER.genuine[0]).decision == "reject"
    forgeries = []
    for number in range(1, 9):
        till.enrol(str(number), writer(number).genuine[:5])
        forgeries += [(str(number), forgery) for forgery in writer(number).forged]
    assert np.mean([verdict.decision == "accept" for verdict in till.score_many(forgeries)]) <= 0.25


@pytest.mark.parametrize("count", [1, 2, 12])
@pytest.mark.parametrize("drop", [{}, {"pressure": None}, {"pressure": None, "time": None}])
def test_every_kind_and_number_of_references_works(till, count, drop):
    till.enrol("c", [replace(s, **drop) for s in OWN.genuine[:count]])
    own, other = till.verify("c", OWN.genuine[15]), till.verify("c", OTHER.genuine[0])
    assert own.decision != "reject"
    assert other.decision != "accept"
    assert own.score > other.score


def test_score_gives_the_same_verdict_and_writes_nothing(till):
    query = replace(OWN.genuine[12], pressure=None)  # a kind with no stored template
    changes = till.store.database.query("SELECT total_changes()")
    scored = till.score("c-17", query)
    assert till.store.database.query("SELECT total_changes()") == changes
    assert till.verify("c-17", query) == scored == till.score("c-17", query)
    assert till.store.verdicts.decisions(till.store.customers.find("c-17")) == [scored.decision]


def test_dropping_channels_is_no_easier_way_to_accept(till):
    till.enrol("time", [replace(s, pressure=None) for s in OWN.genuine[:5]])
    queries = [replace(s, pressure=None) for s in OWN.genuine[10:] + OWN.forged[:5]]
    pairs = [
        [till.examine(customer, query, Policy(rate)).matched for customer in ("c-17", "time")]
        for query in queries
        for rate in (0.05, 0.02, 0.01, 0.005)
    ]
    accepted = [
        (poorer.decision == "accept", native.decision == "accept") for poorer, native in pairs
    ]
    assert (False, True) in accepted
    assert (True, False) not in accepted
    assert "lacks the pressure" in pairs[0][0].reasons[1]


@pytest.mark.parametrize(
    ("references", "cause"),
    [
        ([], "1 to 12"),
        (OWN.genuine[:13], "1 to 12"),
        ([*OWN.genuine[:3], OWN.genuine[1]], "reference 4 repeats reference 2"),
        ([OWN.genuine[0], replace(OWN.genuine[0], xy=OWN.genuine[0].xy * 3 + 9)], "repeats"),
        ([OTHER.genuine[0], *OWN.genuine[:4]], "reference 1 looks like someone else's"),
        (OWN.genuine[:3] + OTHER.genuine[:2], "reference 4, reference 5 looks like someone"),
    ],
)
def test_bad_references_are_refused_and_the_old_ones_stay(till, references, cause):
    before = till.score("c-17", OWN.genuine[12])
    with pytest.raises(EnrolmentError, match=cause):
        till.enrol("c-17", references, replace=True)
    assert till.score("c-17", OWN.genuine[12]) == before


def test_a_stricter_policy_accepts_less(till):
    def accepted(till):
        return sum(till.score("c-17", q).decision == "accept" for q in OWN.genuine + OWN.forged)

    with Verifier(till.home, policy=Policy(forgeries_accepted=0.0001)) as strict:
        assert accepted(strict) < accepted(till)


def test_samples_are_kept_only_with_consent_and_go_when_it_is_withdrawn(till):
    def samples():
        return captures(till, "c-17", Role.GENUINE)

    till.verify("c-17", OWN.genuine[7])
    with pytest.raises(EnrolmentError, match="not agreed"):
        till.add_training_sample("c-17", OWN.genuine[8], genuine=True)
    assert samples() == []
    till.set_training_consent("c-17", True)
    till.verify("c-17", OWN.genuine[6])
    till.verify("c-17", OTHER.genuine[0])
    assert [s.fingerprint for s in samples()] == [OWN.genuine[6].fingerprint]
    for signature in OWN.genuine + OWN.genuine:
        till.add_training_sample("c-17", signature, genuine=True)
    assert len(samples()) == KEPT[Role.GENUINE]
    till.set_training_consent("c-17", False)
    assert samples() == []
    assert till.verify("c-17", OWN.genuine[5]).decision is Decision.ACCEPT


def test_a_new_release_is_used_at_once_and_nobody_enrols_again(till, starter):
    before = till.score("c-17", OWN.genuine[7])
    weights = {name: np.float32(1.02) * t for name, t in starter.model.weights.items()}
    newer = Release(starter.model.with_weights(weights), starter.manifest)
    newer.save(installed_path(till.home, "pen"))
    after = till.score("c-17", OWN.genuine[7])
    assert (after.model, after.decision) == (newer.name, "accept")
    assert after.score != before.score
    assert list(till.refresh_templates(Modality.PEN)) == ["c-17"]
    assert till.score("c-17", OWN.genuine[7]) == after


def test_a_broken_model_never_accepts(till, starter):
    weights = {name: np.full_like(t, 3e38) for name, t in starter.model.weights.items()}
    Release(starter.model.with_weights(weights), starter.manifest).save(
        installed_path(till.home, "pen")
    )
    with pytest.raises(ReleaseError, match="not finite"):
        till.verify("c-17", OWN.genuine[7])
    installed_path(till.home, "pen").write_bytes(b"PK")
    with pytest.raises(ReleaseError, match="damaged"):
        till.verify("c-17", OWN.genuine[7])


def test_a_release_uses_only_the_kinds_that_it_was_calibrated_for(tmp_path, till, starter):
    calibration = starter.manifest.calibration
    kinds = {kind: value for kind, value in calibration.kinds.items() if kind != "pressure"}
    calibration = msgspec.structs.replace(calibration, kinds=kinds)
    manifest = msgspec.structs.replace(starter.manifest, calibration=calibration)
    Release(starter.model, manifest).save(tmp_path / "m")
    with Verifier(till.home, tmp_path / "m") as timed:
        verdict = timed.score("c-17", OWN.genuine[7])
    assert verdict.score == till.score("c-17", replace(OWN.genuine[7], pressure=None)).score
    assert len(verdict.reasons) == 1


def test_threads_share_a_verifier(till):
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(lambda q: till.verify("c-17", q), OWN.forged))
    assert [v.score for v in verdicts] == [till.score("c-17", q).score for q in OWN.forged]


def test_cuda_runs_or_fails_loudly(till):
    if till.models.get().matcher.device == "cpu":
        with pytest.raises(DeviceError, match="CUDA does not work here"):
            Verifier(till.home, device="cuda")
    else:
        with Verifier(till.home, device="cpu") as cpu:
            expected = cpu.score("c-17", OWN.genuine[7]).score
        assert till.score("c-17", OWN.genuine[7]).score == pytest.approx(expected, abs=1e-3)


def test_verifying_opens_no_socket_and_imports_no_trainer(till):
    script = """
import os, sys, psutil
sys.addaudithook(lambda event, _: os._exit(9) if event == "socket.__new__" else None)
from edge_agent import Verifier
with Verifier(sys.argv[1], device="cpu") as till:
    till.verify("c-17", till.store.captures.references(till.store.customers.find("c-17"))[0])
print(len(psutil.Process().net_connections("all")), os.environ["ORT_DISABLE_TELEMETRY"])
print(sorted({"torch", "onnx", "trainer", "paho"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, till.home]
    result = subprocess.run(command, input="", capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("0 1\n[]\n", "")
