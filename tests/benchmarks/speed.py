"""Time `score`, `enrol` and the command line, for pens: python -m tests.benchmarks.speed"""

import compileall
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from dtaidistance import dtw_ndim

from edge_agent import CaptureError, EnrolmentError, Kind, PenSignature, Verifier, decode_signature
from edge_agent.capture import plain_csv
from edge_agent.signatures.pen import MAX_POINTS
from tests.benchmarks.page import publish
from tests.benchmarks.size import sized
from tests.helpers.support import CORPORA, ROOT, program, save
from trainer.corpus.read import read_corpora
from trainer.evaluation.baseline import channels

# A fresh, small parent: a child's peak memory starts from that of the process that forked it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(status, time.perf_counter() - start, peak)
"""


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def process(*command, statuses=(0,)):
    """Seconds and peak MB, of a command that ends with one of `statuses`."""
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *command])
    status, *measures = map(float, output.split())
    assert status in statuses, f"{command} ended with {status:.0f}"
    return measures


def accepted(till, customer, queries):
    """The first of `queries` that matches, so that the whole of a payment is timed."""
    return next(query for query in queries if till.score(customer, query).decision == "accept")


def with_points(signature, count):
    """The same signature, sampled at `count` points, and never faster than 200 Hz."""
    at, index = np.linspace(0, len(signature.xy) - 1, count), np.arange(len(signature.xy))
    x, y, clock, pressure = (
        np.interp(at, index, c) for c in (*signature.xy.T, signature.time, signature.pressure)
    )
    clock *= max(1, 5 * count / np.ptp(clock))
    starts = np.diff(signature.starts.cumsum()[at.astype(int)], prepend=0) > 0
    return PenSignature(np.column_stack([x, y]), starts, clock, pressure, y_up=True)


def plain_dtw(references, query):
    """With the library's default, squared cost, which is its fastest."""
    prepared = channels(query, Kind.PRESSURE)
    return [dtw_ndim.distance_fast(reference, prepared) for reference in references]


def side_by_side(till, writers, references, change=lambda signature: signature, run=16):
    """The two take turns, of `run` queries each, so that they meet the same machine."""
    ours, theirs = [], []
    for writer in writers:
        try:
            till.enrol(name := secrets.token_hex(8), writer.genuine[:references])
        except EnrolmentError:
            continue
        prepared = [channels(s, Kind.PRESSURE) for s in writer.genuine[:references]]
        queries = list(map(change, writer.genuine[-8:] + writer.forged[:8]))
        for turn in (queries[start : start + run] for start in range(0, len(queries), run)):
            ours += [seconds(till.score, name, query) for query in turn]
            theirs += [seconds(plain_dtw, prepared, query) for query in turn]
    ours, theirs = 1000 * np.median(ours), 1000 * np.median(theirs)
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}"]


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    writers = read_corpora([CORPORA / "svc2004-task2.zip"], sized(40, 2)).writers
    dutch = read_corpora([CORPORA / "sigcomp2011-dutch.zip"], sized(16, 2)).writers
    with tempfile.TemporaryDirectory() as folder, Verifier(folder, device="cpu") as till:
        rows = [
            [f"SVC2004 Task 2, references: {n}", *side_by_side(till, writers, n)]
            for n in (5, 1, 12)
        ]
        rows.append(["5 references, in turns of one query", *side_by_side(till, writers, 5, run=1)])
        rows.append(["SigComp2011, 5 references", *side_by_side(till, dutch, 5)])
        for count in (80, 20_000):
            timed = side_by_side(till, writers[:5], 5, lambda s, n=count: with_points(s, n))
            rows.append([f"{count:,} points, 5 references", *timed])
        publish("pen", ["", "ms", "Plain DTW, ms", "Times as fast"], rows)

        enrolments, writers = enrolled(till, writers)
        times = {"`enrol`": np.median(enrolments)}
        for count in (200, 20_000, 4 * MAX_POINTS):
            what = "Refusing" if count > MAX_POINTS else "Decoding and scoring"
            files = [(w.name, as_file(w.genuine[12], count)) for w in writers[:10]]
            timed = [seconds(decode_and_score, till, *file, count) for file in files]
            times[f"{what} a CSV file of {count:,} points"] = np.median(timed)
        publish("calls", ["", "ms"], [[name, f"{1000 * s:.1f}"] for name, s in times.items()])

        till.enrol("c", writers[0].genuine[:5])
        query = accepted(till, "c", writers[0].genuine[5:])
        usual, huge = save(Path(folder), [query, crowded(query, 20_000)])
        till.close()
        commands = {
            "`tillsign verify`, a pen file": ("verify", "c", usual),
            "20,000 points": ("verify", "c", huge),
        }
        publish("pen-processes", *beside_torch(till.home, commands))


def enrolled(till, writers):
    """How long each took, and those who were not asked to sign again."""
    times = {}
    for writer in writers:
        with suppress(EnrolmentError):
            times[writer] = seconds(till.enrol, writer.name, writer.genuine[:5])
    return list(times.values()), list(times)


def crowded(signature, count):
    """With `count` points and its own duration, so that it still matches."""
    dense = with_points(signature, count)
    return replace(dense, time=dense.time * (np.ptp(signature.time) / np.ptp(dense.time)))


def as_file(signature, count):
    if count <= MAX_POINTS:
        return plain_csv.encode(with_points(signature, count))
    return b"x,y\n" + b"1,2\n" * count


def decode_and_score(till, customer, data, count):
    with suppress(CaptureError) if count > MAX_POINTS else nullcontext():
        till.score(customer, decode_signature(data))


def in_a_copy(home, *arguments):
    """A file verifies only once, so each run gets the home as it was."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(home, folder, dirs_exist_ok=True)
        os.sync()
        # A review costs what an accept does.
        return process(program("tillsign"), *arguments, "--home", folder, statuses=(0, 3))


def beside_torch(home, commands):
    for package in ("broker", "edge_agent"):  # as pip does, except for an editable install
        compileall.compile_dir(ROOT / package, quiet=1)
    torch = sys.executable, "-c", "import torch"
    turns = [
        [*(in_a_copy(home, *arguments) for arguments in commands.values()), process(*torch)]
        for _ in range(sized(3, 1))
    ]
    commands = [*commands, '`python -c "import torch"`']
    medians = np.median(turns, axis=0)
    rows = [
        [name, f"{s:.2f}", f"{peak:.0f}", f"{medians[-1, 0] / s:.1f}"]
        for name, (s, peak) in zip(commands, medians, strict=True)
    ]
    return ["From start to exit", "s", "Peak MB", "Times as fast"], rows


if __name__ == "__main__":
    main()
