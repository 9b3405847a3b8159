"""Customers with a full history, made by the code of this checkout or of version 0.1.0."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_agent.augment.pen import DEFAULTS, duplicate
from edge_agent.capture.plain_csv import encode
from tests.helpers.support import ROOT

RELEASED = "e15146a"
DAY = 86400
_WARPS = DEFAULTS | {"space": (0.06, 0.08)}  # too much for a replay, and little enough to match

# It uses only what both versions offer, and prints the store's size before and after the visits.
_VISITING = """
import os, pickle, sys, time
from edge_agent import EnrolmentError, Verifier, decode_signature
home, regulars, apart = pickle.load(sys.stdin.buffer)
now, enrolled = time.time() - apart * (1 + len(regulars[0][2])), []
time.time = lambda: now
def size():
    return os.path.getsize(home / "store.sqlite")
Verifier(home).close()
empty = size()
with Verifier(home, device="cpu") as till:
    for name, references, visits in regulars:
        try:
            till.enrol(name, [decode_signature(data) for data in references])
            enrolled.append([(name, data) for data in visits])
        except EnrolmentError:
            pass
before = size()
with Verifier(home, device="cpu") as till:
    for day in zip(*enrolled):
        now += apart
        for name, data in day:
            verdict = till.verify(name, decode_signature(data))
            if verdict.decision != "accept":
                till.feedback(name, verdict.id, genuine=True)
print(*[(total - empty) / len(enrolled) / 1000 for total in (before, size())])
"""


class Regular(NamedTuple):
    """The captures are plain pen files."""

    name: str
    references: list[bytes]
    visits: list[bytes]
    """No corpus has enough signatures for a history, so these are warps of the references."""
    queries: list[bytes]
    """The writer's other genuine signatures."""


def regular(writer, visits):
    rng, references = np.random.default_rng(writer.number), writer.genuine[:10:2]
    earlier = [_whole(duplicate(references[n % 5], _WARPS, rng)) for n in range(visits)]
    queries = writer.genuine[1:10:2] + writer.genuine[10:20]
    files = ([encode(s) for s in some] for some in (references, earlier, queries))
    return Regular(writer.name, *files)


def _whole(signature):
    """In whole numbers, as the corpus's pad writes them."""
    channels = {name: getattr(signature, name) for name in ("xy", "time", "pressure")}
    return replace(signature, **{k: np.rint(c) for k, c in channels.items() if c is not None})


def visit(home, regulars, apart=0, code=ROOT):
    """Enrol them, and have them pay every `apart` seconds. Returns kB each, before and after."""
    given = pickle.dumps((home, [one[:3] for one in regulars], apart))
    output = subprocess.check_output(
        [sys.executable, "-c", _VISITING], input=given, **running(code)
    )
    return [float(size) for size in output.split()]


def running(code):
    """The options for a process that runs the code in that folder."""
    return {"cwd": code, "env": os.environ | {"PYTHONPATH": str(code)}}


def released(folder):
    """The code of version 0.1.0, from this repository's history."""
    archive = subprocess.check_output(
        ["git", "archive", RELEASED, "broker", "edge_agent"], cwd=ROOT
    )
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(code := Path(folder, RELEASED), filter="data")
    return code
