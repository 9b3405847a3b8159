import json
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from edge_agent import TillsignError
from tests.helpers.support import run
from trainer.corpus.styles import Style
from trainer.corpus.synthetic import (
    TunedWriters,
    load_tuned_writers,
    save_corpus,
    synthetic_writers,
)
from trainer.corpus.variation import DEFAULTS, FORGING, LIMITS, VARIATION, flattened
from trainer.corpus.writers import hashes_of
from trainer.tuning import generator
from trainer.tuning.likeness import FORGED, RESPECTS, course_of, distances
from trainer.tuning.search import Effort

TINY = Effort(signatures=4, particles=2, iterations=2)


@pytest.fixture(autouse=True)
def few_invented(monkeypatch):
    for name, count in {"INVENTED": 6, "JUDGED": 12}.items():
        monkeypatch.setattr(generator, name, count)


def volunteers(count=4, style=Style.NAME, **ranges):
    return synthetic_writers(count, 7, 4, 2, style, TunedWriters(DEFAULTS | ranges))


def test_distances_ignore_the_pads_units_and_tell_a_slower_copy():
    signature = volunteers(1)[0].genuine[0]
    course = course_of(signature)
    elsewhere = replace(signature, xy=3 * signature.xy + 50, pressure=signature.pressure / 4)
    np.testing.assert_allclose(
        distances(course, course_of(elsewhere)), distances(course, course), atol=1e-3
    )
    unbroken = replace(signature, starts=np.arange(len(signature.xy)) == 0)
    quick, slow = (
        course_of(replace(unbroken, time=ms * np.arange(len(signature.xy)))) for ms in (10, 20)
    )
    assert distances(quick, slow)[list(RESPECTS).index("duration")] == pytest.approx(np.log(2))


def test_the_search_follows_its_volunteers(tmp_path):
    search = Effort(signatures=4, particles=5, iterations=3)
    quick, slow = (
        generator.tune_generator(
            volunteers(12, Style.MIXED, **LIMITS | ranges), search, tmp_path / name, jobs=1
        )
        for name, ranges in {
            "quick": {"slowness": (0.8, 1), "delay": (0.8, 0.8), "hesitation": (0, 0)},
            "slow": {"delay": (1.4, 1.4), "slowness": (2, 2.2)},
        }.items()
    )
    assert quick.mismatches["tuned"] < quick.mismatches["untuned"]
    at = list(RESPECTS).index("duration")
    assert quick.profiles["tuned"][FORGED][0, at] + 0.3 < slow.profiles["tuned"][FORGED][0, at]


def test_a_resumed_search_equals_an_unbroken_one(tmp_path):
    writers = volunteers()
    unbroken = generator.tune_generator(writers, TINY, tmp_path / "a", jobs=1).tuned
    assert set(unbroken.seen) == hashes_of(writers)
    generator.tune_generator(writers, structs.replace(TINY, iterations=1), tmp_path / "b", jobs=1)
    assert generator.tune_generator(writers, TINY, tmp_path / "b", jobs=1).tuned == unbroken
    assert load_tuned_writers(tmp_path / "b") == unbroken
    with pytest.raises(TillsignError, match="other settings"):
        generator.tune_generator(writers[1:], TINY, tmp_path / "b", jobs=1)


def test_what_the_volunteers_lack_keeps_its_defaults(tmp_path):
    fingers = [replace(writer, forged=[]) for writer in volunteers(style=Style.FINGER)]
    ranges = generator.tune_generator(fingers, TINY, tmp_path, jobs=1).tuned.ranges
    kept = {name for name in ranges if ranges[name] == DEFAULTS[name]}
    assert kept == {*flattened(FORGING), *VARIATION["pressure"]}


def test_volunteers_with_no_time_are_refused(tmp_path):
    untimed = [
        replace(writer, genuine=[replace(s, time=None, pressure=None) for s in writer.genuine])
        for writer in volunteers()
    ]
    with pytest.raises(TillsignError, match="a pad that records time"):
        generator.tune_generator(untimed, TINY, tmp_path, jobs=1)


def test_the_command_writes_the_ranges_and_a_report(tmp_path):
    save_corpus(volunteers(), tmp_path / "corpus")
    command = "tillsign-trainer", "tune", "--synthetic", "--corpus", tmp_path / "corpus"
    small = "--particles", 1, "--iterations", 1, "--jobs", 1, "--out", tmp_path / "out"
    printed = json.loads(run(*command, *small, "--json").stdout)
    assert printed["searched"] == ["variation", "forging"]
    assert tuple(printed["ranges"]["size"]) == load_tuned_writers(tmp_path / "out").ranges["size"]
    assert "added by a forger" in (tmp_path / "out/tuning.html").read_text()
    assert "takes no --model" in run(*command, "--objective", "eer").stderr
