"""Helpers that tests of every package share."""

import os
import subprocess
import sysconfig
import time
from functools import cache
from pathlib import Path

import pytest

from edge_agent.capture import plain_csv
from trainer.corpus.synthetic import synthetic_writer

ROOT = Path(__file__).parents[2]
CORPORA = Path(os.environ.get("TILLSIGN_CORPORA", ROOT / "data")).resolve()

writer = cache(synthetic_writer)
POSIX = os.name == "posix"
posix_only = pytest.mark.skipif(not POSIX, reason="needs POSIX file modes, limits or signals")


def require(present, what):
    """Skip where something is absent, except in CI, where every test must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def corpus_path(name):
    require((CORPORA / name).exists(), f"the corpus {name} in TILLSIGN_CORPORA")
    return CORPORA / name


def program(name):
    return str(Path(sysconfig.get_path("scripts"), name))


def run(name, *arguments, **options):
    """One of the three commands, as a real process."""
    result = subprocess.run(
        [program(name), *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **options,
    )
    assert "Traceback" not in result.stderr
    assert "unexpected" not in result.stderr
    return result


def save(folder, signatures, stem="s"):
    paths = [folder / f"{stem}{number}.csv" for number in range(len(signatures))]
    for path, signature in zip(paths, signatures, strict=True):
        path.write_bytes(plain_csv.encode(signature))
    return paths


def eventually(condition, seconds=60, explain=lambda: "it never happened"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return result
