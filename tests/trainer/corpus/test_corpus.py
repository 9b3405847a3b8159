import hashlib
import http.server
import json
import shutil
import threading
import zipfile
from functools import partial

import pytest

from tests.helpers.support import corpus_path, run
from trainer.corpus.download import download_svc2004
from trainer.corpus.read import read_corpora
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.corpus.writers import CorpusError, hashes_of, hold_out


@pytest.fixture
def plain(tmp_path):
    save_corpus(synthetic_writers(4, genuine=12, forged=2), tmp_path / "plain")
    return tmp_path / "plain"


def fingerprints(writers):
    return [[s.fingerprint for s in (*w.genuine, *w.forged)] for w in writers]


def test_a_folder_and_its_zip_read_as_they_were_written(tmp_path, plain):
    archive = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "plain")
    expected = fingerprints(synthetic_writers(4, genuine=12, forged=2))
    for path in (plain, tmp_path / archive):
        writers = read_corpora([path]).writers
        assert fingerprints(writers) == expected
        assert all(writer.synthetic for writer in writers)


def test_duplicates_litter_and_bad_files_are_left_out_and_counted(plain):
    first, second, *_ = sorted(plain.iterdir())
    shutil.copy(second / "genuine/01.csv", first / "forged/copy.csv")
    (first / "genuine/.DS_Store").write_text("litter")
    (first / "genuine/dot.csv").write_text("x,y\n1,1\n")
    (first / "genuine").rename(first / "Genuine")
    summary = json.loads(run("tillsign-trainer", "corpus", "summary", plain, "--json").stdout)
    assert [summary["corpora"][0][key] for key in ("writers", "genuine", "forged")] == [4, 48, 8]
    assert summary["duplicates"] == 1
    assert len(summary["unusable"]) == 1
    assert "dot.csv: too few points" in summary["unusable"][0]


@pytest.mark.parametrize(
    ("genuine", "forged"),
    [
        ("{writer}/genuine/{file}", "{writer}/Forgeries/{file}"),
        ("{writer}/genuine/day{day}/{file}", "{writer}/forged/by-{day}/{file}"),
        ("genuine/{writer}/{file}", "forged/{writer}/{file}"),
        ("all/genuine/{writer}/{file}", "all/forged/{writer}/by-{day}/{file}"),
        ("all\\{writer}\\genuine\\{file}", "all\\{writer}\\forged\\{file}"),
    ],
)
def test_other_arrangements_lose_no_file(tmp_path, plain, genuine, forged):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        for path in plain.glob("*/*/*"):
            form = genuine if path.parent.name == "genuine" else forged
            day = 1 + (int(path.stem) > 6)
            name = form.format(writer=path.parts[-3], file=path.name, day=day)
            archive.writestr(name, path.read_bytes())
    corpus = read_corpora([tmp_path / "other.zip"])
    assert fingerprints(corpus.writers) == fingerprints(read_corpora([plain]).writers)
    assert corpus.unusable == []


def test_links_are_followed_and_a_file_with_no_place_is_named(tmp_path, plain):
    first = min(plain.iterdir())
    (first / "forged").rename(first / "doubtful")
    (first / "genuine").rename(tmp_path / "elsewhere")
    (first / "genuine").symlink_to(tmp_path / "elsewhere")
    (first / "genuine/gone.csv").symlink_to(tmp_path / "gone")
    (first / "loop").symlink_to(plain)
    corpus = read_corpora([plain])
    assert [len(writer.genuine) for writer in corpus.writers] == [12] * 4
    assert [cause.split("/", 1)[1] for cause in corpus.unusable] == [
        "doubtful/01.csv: it is in no writer's genuine or forged folder",
        "doubtful/02.csv: it is in no writer's genuine or forged folder",
        "genuine/gone.csv: No such file or directory",
    ]


def test_what_is_not_a_corpus_is_refused(tmp_path, plain):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("hello")
    for name, cause in (("gone", "No such file"), ("empty", "holds no"), ("text", "readable zip")):
        with pytest.raises(CorpusError, match=cause):
            read_corpora([tmp_path / name])
    with pytest.raises(CorpusError, match="not empty"):
        save_corpus([], plain)


def test_svc2004_keeps_a_person_on_one_side_of_every_split():
    corpus = read_corpora([corpus_path(f"svc2004-task{task}.zip") for task in (1, 2)])
    assert (len(corpus.writers), corpus.unusable) == (80, [])
    seventh = [writer for writer in corpus.writers if writer.name == "U7"]
    assert [(w.corpus, w.fold, w.pool) for w in seventh] == [
        ("svc2004-task1", 3, 10),
        ("svc2004-task2", 3, 10),
    ]
    assert [s.name for s in seventh[0].genuine] == [f"Task1/U7S{n}.TXT" for n in range(1, 21)]
    training, validation = hold_out(corpus.writers, 0.25, seed=0)
    assert (len(training), len(validation)) == (60, 20)
    assert not hashes_of(training) & hashes_of(validation)


def test_sigcomp_uses_its_own_references():
    writers = read_corpora([corpus_path("sigcomp2011-dutch.zip")]).writers
    marked = [writer for writer in writers if writer.split == "ref-files"]
    assert (len(writers), len(marked)) == (64, 54)
    assert all("/ref-" in s.name for writer in marked for s in writer.genuine[: writer.pool])


@pytest.fixture
def publisher(tmp_path):
    (tmp_path / "Task1.zip").write_bytes(b"corpus")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_download_is_kept_only_with_the_right_checksum(tmp_path, publisher):
    out, checksum = tmp_path / "data", hashlib.sha256(b"corpus").hexdigest()
    result = run("tillsign-trainer", "corpus", "download", "--out", out, "--url", publisher)
    assert (result.returncode, out.exists()) == (2, False)
    assert f"checksum {checksum}" in result.stderr
    with pytest.raises(CorpusError, match="404"):
        download_svc2004(out, publisher, {"Task2.zip": checksum})
    (path,) = download_svc2004(out, publisher, {"Task1.zip": checksum})
    assert (path.name, path.read_bytes()) == ("svc2004-task1.zip", b"corpus")
