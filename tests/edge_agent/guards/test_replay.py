import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from edge_agent import ImageSignature, PenSignature, read_signature
from edge_agent.guards.replay import is_outdated, is_trace, trace_of
from edge_agent.signatures.render import render
from tests.helpers import replays
from tests.helpers.replays import DRAWN, PEN, PICTURE
from tests.helpers.support import CORPORA, ROOT, require, save, writer

OWN, LONG = writer(1).genuine, writer(5).genuine
NOT_ALWAYS = (
    "cut, dotted, sheared, stretched",
    "resampled, with a stroke, sheared, jittered",
)
"""The guard misses a few of these: see tests/benchmarks/replays.py."""
CASES = CORPORA.parent / "cases"


def scan(signature):
    return ImageSignature(np.pad(render(signature).ink.pixels(), 30, constant_values=255))


def data_of(signatures):
    return [trace_of(signature).data for signature in signatures]


@cache
def history():
    """Ten pen captures, and pictures of five others."""
    return data_of([*OWN[:10], *map(scan, OWN[10:15])])


@cache
def long_history():
    """Enough ink for a mark to be a small part of it."""
    return data_of(map(scan, LONG[:6]))


def copies_found(disguise, originals, earlier):
    rng = np.random.default_rng(0)
    return [trace_of(disguise(original, rng)).repeats(earlier) for original in originals]


@pytest.mark.parametrize("name", PEN)
def test_a_disguised_pen_capture_is_found_and_a_new_one_disguised_alike_is_not(name):
    assert copies_found(PEN[name], OWN[:5], history()).count(False) <= (name in NOT_ALWAYS)
    assert not any(copies_found(PEN[name], OWN[15:18], history()))


@pytest.mark.parametrize("name", PICTURE)
def test_a_disguised_picture_is_found_and_a_new_one_disguised_alike_is_not(name):
    assert all(copies_found(PICTURE[name], map(scan, LONG[:2]), long_history()))
    assert not any(copies_found(PICTURE[name], map(scan, LONG[15:17]), long_history()))


@pytest.mark.parametrize("name", DRAWN)
def test_a_pen_capture_is_found_in_its_picture(name):
    assert all(copies_found(DRAWN[name], OWN[:2], history()))
    assert not any(copies_found(DRAWN[name], OWN[15:17], history()))


def test_a_picture_is_found_in_its_pen_capture_with_no_opencv(tmp_path):
    (tmp_path / "trace").write_bytes(history()[10])
    script = (
        "import sys; sys.modules['cv2'] = None\n"
        "from edge_agent import read_signature\n"
        "from edge_agent.guards.replay import trace_of\n"
        "earlier = [open(sys.argv[1], 'rb').read(), bytes(1536)]\n"
        "print(*[trace_of(read_signature(path)).repeats(earlier) for path in sys.argv[2:]])"
    )
    command = [sys.executable, "-c", script, tmp_path / "trace", *save(tmp_path, OWN[10:12])]
    assert subprocess.check_output(command, cwd=ROOT, text=True).split() == ["True", "False"]


@pytest.mark.parametrize("name", ["sheared", "stretched", "with dots", "written twice"])
def test_a_disguised_reference_or_earlier_query_is_refused(till, name):
    assert till.verify("c-17", OWN[7]).decision == "accept"
    for original in (OWN[2], OWN[7]):
        copy = PEN[name](original, np.random.default_rng(0))
        matches = till.score("c-17", copy).decision != "reject"
        verdict = till.verify("c-17", copy)
        assert (verdict.decision, "replay" in verdict.reasons[0]) == ("reject", matches)


@pytest.mark.parametrize("number", range(2, 6))
def test_coarse_captures_are_not_taken_for_each_other(number):
    rng = np.random.default_rng(number)
    coarse = [replays.on_a_terminal(replays.resampled(s, rng, 60)) for s in writer(number).genuine]
    data = data_of(coarse)
    assert not any(trace_of(coarse[at]).repeats(data[:at]) for at in range(10, len(coarse)))


def test_scans_of_a_simple_flourish_are_not_taken_for_each_other():
    """Each is one wide loop, which is much the same every time, and a tail that is not."""
    along = np.linspace(0, 1, 60)[:, None]
    loop = np.column_stack([np.cos(7 * along) + 2 * along, np.sin(7 * along)])
    wobbles = [np.sin(along * [14, 19] + [phase, 2 * phase]) for phase in range(6)]
    paths = [loop + (0.03 + 0.4 * along**6) * wobble for wobble in wobbles]
    signatures = [scan(PenSignature(xy, along[:, 0] == 0)) for xy in paths]
    data = data_of(signatures)
    assert not any(trace_of(signatures[at]).repeats(data[:at]) for at in range(1, 6))
    assert trace_of(signatures[0]).repeats(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "xy",
    [
        np.zeros((1, 2)),
        np.ones((30, 2)),
        np.arange(60.0).reshape(30, 2),
        np.tile([[0.0, 0], [1, 0]], (40, 1)),
        np.array([[0, 0], [1e18, 0], [0, 1e18]]),
        np.array([[0, 0], [1e-30, 0], [0, 1e-30]]),
    ],
)
@pytest.mark.parametrize("dots", [False, True])
def test_ink_with_no_shape_is_traced_and_is_no_original(xy, dots):
    trace = trace_of(PenSignature(xy, np.full(len(xy), dots)))
    assert is_trace(trace.data)
    assert not trace.repeats([])
    assert not trace_of(OWN[0]).repeats([trace.data])
    assert trace_of(OWN[0]).repeats([trace.data, *history()])


def test_traces_are_small_and_only_whole_ones_pass_for_traces():
    pen, picture = history()[0], history()[10]
    assert len(pen) < 1100
    assert len(picture) < 3000
    for data in (pen, picture):
        assert (is_trace(data), is_outdated(data)) == (True, False)
        assert not any(map(is_trace, [data[:-1], data + data, b"\3" + data[1:], b""]))


def test_an_original_is_found_in_a_full_history():
    earlier = data_of(replays.sheared(s, np.random.default_rng(n)) for n, s in enumerate(OWN[3:]))
    earlier = [*(5 * earlier)[:87], *history()[:3]]
    for name in ("with a stroke", "cut", "written twice", "reordered"):
        assert all(copies_found(PEN[name], OWN[:3], earlier))


def test_a_capture_written_twice_is_the_original_of_its_half():
    doubled = [replays.twice(signature, np.random.default_rng(0)) for signature in OWN[:5]]
    found = [trace_of(signature).repeats(data_of(doubled)) for signature in OWN[:8]]
    assert found == 5 * [True] + 3 * [False]


def test_version_1_traces_still_find_their_copies():
    """The file holds 0.1.0's traces of the first five captures, and of the next five drawn."""
    with np.load(ROOT / "tests/released/traces-0.1.0.npz") as held:
        old = [row.tobytes() for modality in ("pen", "picture") for row in held[modality]]
    assert all(map(is_outdated, old))
    assert not any(map(is_outdated, history()))
    earlier = [*old, *history()[10:]]
    for name in ("shifted and scaled", "resampled, jittered, without time", "sheared"):
        assert all(copies_found(PEN[name], OWN[:5], earlier))
    assert all(copies_found(PICTURE["shrunk and recoded"], map(scan, OWN[5:10]), earlier))
    assert not any(trace_of(new).repeats(earlier) for new in [*OWN[15:], *map(scan, OWN[15:])])


def test_one_file_does_not_pay_again_with_another_aspect(till):
    queries = [replace(OWN[7], aspect=aspect) for aspect in (1, 1.1, 1.33, 0.8)]
    assert [till.verify("c-17", query).decision for query in queries] == ["accept", *3 * ["reject"]]


@pytest.mark.parametrize(("case", "modality"), [(27, "pen"), (28, "pen"), (29, "image")])
def test_reported_copies_are_refused(till, case, modality):
    require(CASES.exists(), "the cases beside TILLSIGN_CORPORA")
    references = sorted((CASES / "references" / modality).iterdir())
    till.enrol("case", list(map(read_signature, references)))
    verdict = till.verify("case", read_signature(next(CASES.glob(f"{case}-*"))))
    assert (verdict.decision, "replay" in verdict.reasons[0]) == ("reject", True)
