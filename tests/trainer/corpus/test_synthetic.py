import json
import shutil

import msgspec
import numpy as np
import pytest

from edge_agent import Kind
from edge_agent.features.usable import usable
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.spec import Network
from tests.helpers.support import run
from trainer.corpus.read import read_corpora
from trainer.corpus.styles import Style
from trainer.corpus.synthetic import TunedWriters, synthetic_writer, synthetic_writers
from trainer.corpus.variation import DEFAULTS, LIMITS
from trainer.evaluation.metrics import headline_eer
from trainer.networks.description import recipe_for
from trainer.training.train import train

WHOLE_RANGES = TunedWriters(LIMITS, ["a volunteer"])


@pytest.mark.parametrize("style", Style)
def test_each_style_is_verifiable_handwriting(starter, style):
    writers = synthetic_writers(6, genuine=6, forged=3, style=style)
    assert all(usable(s) for writer in writers for s in (*writer.genuine, *writer.forged))
    assert headline_eer(load_matcher(starter.model), writers, [3]) < 0.25


def test_styles_differ_as_their_names_say():
    def firsts(style):
        return [writer.genuine[0] for writer in synthetic_writers(15, 0, 1, 0, style)]

    def strokes(style):
        return np.mean([signature.starts.sum() for signature in firsts(style)])

    assert strokes(Style.BLOCK) > 2 * strokes(Style.FLOURISH)
    assert {signature.kind for signature in firsts(Style.FINGER)} == {Kind.TIME}
    assert {signature.kind for signature in firsts(Style.MIXED)} == {Kind.TIME, Kind.PRESSURE}


@pytest.mark.parametrize("end", [0, 1])
def test_the_ends_of_every_range_still_write(end):
    ends = TunedWriters({name: (pair[end], pair[end]) for name, pair in LIMITS.items()})
    for writer in synthetic_writers(15, 0, 2, 2, Style.MIXED, ends):
        for signature in (*writer.genuine, *writer.forged):
            assert np.isfinite(signature.xy).all() and len(signature.xy) > 8


def test_a_seed_keeps_its_writers():
    writer = synthetic_writer(1, genuine=2, forged=1)
    assert [s.xy[-1].tolist() for s in (*writer.genuine, *writer.forged)] == [
        [3999, 126],
        [3835, 305],
        [3374, 244],
    ]


def test_a_tuned_corpus_remembers_its_volunteers_even_in_a_zip(tmp_path):
    (tmp_path / "tuned.json").write_bytes(msgspec.json.encode(WHOLE_RANGES))
    made = tmp_path / "made"
    sizes = "--writers", 2, "--genuine", 2, "--forged", 1
    run("tillsign-trainer", "corpus", "synthetic", "--out", made, "--tuned", tmp_path, *sizes)
    zipped = shutil.make_archive(made, "zip", tmp_path, "made")
    for path in (made, tmp_path / zipped):
        corpus = read_corpora([path])
        assert not corpus.unusable
        assert [writer.tuned_on for writer in corpus.writers] == [["a volunteer"]] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is not what tune --synthetic writes"),
        ({"augmenter": "pen", "ranges": {}}, "unknown field `augmenter`"),
        ({"ranges": {"size": [0, 0.1]}}, "must give ranges for spacing"),
        ({"ranges": DEFAULTS | {"delay": [1, 1e9]}}, "delay must rise from"),
        ({"ranges": DEFAULTS | {"size": [0.2, 0.1]}}, "size must rise from"),
    ],
)
def test_a_bad_tuned_file_is_refused_with_its_cause(tmp_path, content, cause):
    (file := tmp_path / "tuned.json").write_text(content and json.dumps(content))
    made = tmp_path / "made"
    result = run("tillsign-trainer", "corpus", "synthetic", "--out", made, "--tuned", file)
    assert cause in result.stderr and not made.exists()


def test_a_run_remembers_the_volunteers_behind_its_writers(tmp_path):
    writers = synthetic_writers(2, 0, 4, 1, Style.MIXED, WHOLE_RANGES)
    recipe = recipe_for(Network.PEN, steps=1, validation_share=0)
    assert train(writers, recipe, tmp_path).run.tuned_on == ["a volunteer"]
