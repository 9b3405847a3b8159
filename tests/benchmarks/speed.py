"""Time a pen till through Python and the command line: python -m tests.benchmarks.speed"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from dtaidistance import dtw_ndim

from edge_agent import CaptureError, EnrolmentError, Kind, PenSignature, Verifier, decode_signature
from edge_agent.capture import plain_csv
from edge_agent.signatures.pen import MAX_POINTS
from tests.benchmarks.page import publish
from tests.helpers.support import CORPORA, ROOT, program, save
from trainer.corpus.read import read_corpora
from trainer.evaluation.baseline import channels

# A fresh, small parent: a child's peak memory starts from that of the process that forked it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def process(*command):
    """Seconds and peak MB."""
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *command])
    return list(map(float, output.split()))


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
            till.enrol("c", writer.genuine[:references], replace=True)
        except EnrolmentError:
            continue
        prepared = [channels(s, Kind.PRESSURE) for s in writer.genuine[:references]]
        queries = list(map(change, writer.genuine[-8:] + writer.forged[:8]))
        for turn in (queries[start : start + run] for start in range(0, len(queries), run)):
            ours += [seconds(till.score, "c", query) for query in turn]
            theirs += [seconds(plain_dtw, prepared, query) for query in turn]
    ours, theirs = 1000 * np.median(ours), 1000 * np.median(theirs)
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    writers = read_corpora([CORPORA / "svc2004-task2.zip"]).writers
    dutch = read_corpora([CORPORA / "sigcomp2011-dutch.zip"]).writers
    with tempfile.TemporaryDirectory() as folder, Verifier(folder, device="cpu") as till:
        rows = [
            [f"SVC2004 Task 2, references: {n}", *side_by_side(till, writers, n)]
            for n in (5, 1, 12)
        ]
        rows.append(["5 references, in turns of one query", *side_by_side(till, writers, 5, run=1)])
        rows.append(["SigComp2011, 5 references", *side_by_side(till, dutch, 5)])
        for count in (80, 200, 20_000):
            timed = side_by_side(till, writers[:10], 5, lambda s, n=count: with_points(s, n))
            rows.append([f"{count:,} points, 5 references", *timed])
        publish("pen", ["", "ms", "Plain DTW, ms", "Times as fast"], rows)

        writers = writers[:30]
        enrol = np.median([seconds(till.enrol, w.name, w.genuine[:5]) for w in writers])
        verify = np.median([seconds(till.verify, w.name, w.genuine[12]) for w in writers])
        times = {"`enrol`": enrol, "`verify`, with the guards and the audit log": verify}
        for count in (200, 20_000, 4 * MAX_POINTS):
            what = "Refusing" if count > MAX_POINTS else "Decoding and scoring"
            files = [(w.name, as_file(w.genuine[12], count)) for w in writers[:10]]
            timed = [seconds(decode_and_score, till, *file) for file in files * 3]
            times[f"{what} a CSV file of {count:,} points"] = np.median(timed)
        publish("calls", ["", "ms"], [[name, f"{1000 * s:.1f}"] for name, s in times.items()])

        query = writers[0].genuine[13]
        usual, huge = save(Path(folder), [query, with_points(query, 20_000)])
        command = program("tillsign"), "verify", "--home", folder, writers[0].name
        commands = {
            "`tillsign verify`, a pen file": (*command, usual),
            "20,000 points": (*command, huge),
        }
        publish("pen-processes", *beside_torch(commands))


def as_file(signature, count):
    if count <= MAX_POINTS:
        return plain_csv.encode(with_points(signature, count))
    return b"x,y\n" + b"1,2\n" * count


def decode_and_score(till, customer, data):
    with suppress(CaptureError):
        till.score(customer, decode_signature(data))


def beside_torch(commands):
    for package in ("broker", "edge_agent"):  # as pip does, except for an editable install
        compileall.compile_dir(ROOT / package, quiet=1)
    commands = commands | {'`python -c "import torch"`': (sys.executable, "-c", "import torch")}
    turns = [[process(*command) for command in commands.values()] for _ in range(7)]
    medians = np.median(turns, axis=0)
    rows = [
        [name, f"{s:.2f}", f"{peak:.0f}", f"{medians[-1, 0] / s:.1f}"]
        for name, (s, peak) in zip(commands, medians, strict=True)
    ]
    return ["From start to exit", "s", "Peak MB", "Times as fast"], rows


if __name__ == "__main__":
    main()
