import io
import math
import zipfile

import msgspec
import numpy as np
import pytest

from edge_agent import Policy, ReleaseError, TillsignError
from edge_agent.federation.self_test import self_test
from edge_agent.release.calibration import RATES, Curves, Thresholds
from edge_agent.release.file import Release, parse_release, starter_path
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Modality

LOGS = [math.log10(rate) for rate in RATES]


def curves(forgeries=0.0, strangers=9.0, genuine=0.0):
    rising = [[offset + x for x in LOGS] for offset in (forgeries, strangers)]
    return Curves(*rising, [genuine - x for x in LOGS], midpoint=1.0, slope=2.0)


def test_thresholds_follow_the_rates():
    policy = Policy(forgeries_accepted=0.03, genuine_rejected=0.01)
    assert msgspec.structs.astuple(curves().thresholds(policy)) == pytest.approx(
        (math.log10(0.03), 2)
    )
    assert curves(strangers=0).thresholds(policy).accept == pytest.approx(-3)
    assert curves().thresholds(policy, channels_missing=1).accept == pytest.approx(
        math.log10(0.0225)
    )


def test_where_the_thresholds_cross_the_stricter_decides():
    crossed = curves(forgeries=8).thresholds(Policy(genuine_rejected=0.01))
    assert crossed == Thresholds(2, 2)
    assert [crossed.decide(d) for d in (1.9, 2.1)] == ["accept", "reject"]


def test_decisions():
    decided = [Thresholds(0, 1).decide(d) for d in (0, 0.5, 1.1, math.nan, -math.inf)]
    assert decided == ["accept", "review", "reject", "reject", "reject"]


def test_scores_fall_with_distance_and_stay_apart():
    scores = [curves().score(distance) for distance in (-50, 0, 1, 2, 50, 51)]
    assert scores == sorted(set(scores), reverse=True)
    assert scores[0] < 1 and scores[2] == 0.5 and scores[-1] > 0


@pytest.mark.parametrize("rate", [0, 5, -0.1, math.nan])
def test_a_rate_is_a_fraction(rate):
    with pytest.raises(TillsignError, match="must be a fraction"):
        Policy(forgeries_accepted=rate)


def test_the_starter_is_small_complete_and_free_of_paths(starter):
    assert starter_path(Modality.PEN).stat().st_size <= 2_000_000
    calibration = starter.manifest.calibration
    assert calibration.forgeries_measured
    assert [len(kind.by_references) for kind in calibration.kinds.values()] == [12] * 4
    assert not any(b".py" in graph for graph in starter.model.graphs.values())
    assert parse_release(starter.to_bytes()).name == starter.name


def rewritten(release, member, change):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(release.to_bytes())) as old,
        zipfile.ZipFile(buffer, "w") as new,
    ):
        for name in old.namelist():
            data = change(old.read(name)) if name == member else old.read(name)
            new.writestr(name, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("manifest.json", lambda d: d.replace(b'"format":1', b'"format":2'), "format 2"),
        (
            "manifest.json",
            lambda d: d.replace(b'"preprocessing":', b'"preprocessing":9'),
            "preproc",
        ),
        ("manifest.json", lambda d: d.replace(b'"slope":', b'"slope":-'), "malformed"),
        ("weights.safetensors", lambda d: d[:-9], "damaged"),
        ("weights.safetensors", lambda d: d[:-4] + np.float32("nan").tobytes(), "not finite"),
        ("align.onnx", lambda d: bytes(129 * 2**20), "limit"),
    ],
)
def test_a_bad_release_is_refused_with_its_cause(starter, member, change, cause):
    with pytest.raises(ReleaseError, match=cause):
        parse_release(rewritten(starter, member, change))


def test_the_self_test_catches_a_model_that_accepts_everyone(starter):
    self_test(starter, Device.CPU)
    blind = {n: t if "bias" in n else np.zeros_like(t) for n, t in starter.model.weights.items()}
    with pytest.raises(ReleaseError, match="self-test"):
        self_test(Release(starter.model.with_weights(blind), starter.manifest), Device.CPU)
