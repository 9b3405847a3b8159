"""Time a pen till through Python and the command line: python -m tests.benchmarks.speed"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from dtaidistance import dtw_ndim

from broker.console import print_table
from edge_agent import Kind, PenSignature, Verifier
from tests.support import CORPORA, program, save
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
    """Median seconds and peak MB."""
    runs = [subprocess.check_output([sys.executable, "-c", MEASURE, *command]) for _ in range(7)]
    return np.median([list(map(float, run.split())) for run in runs], axis=0)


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


def side_by_side(till, writers, references, change=lambda signature: signature):
    """Each query goes to both in turn, so that they meet the same machine."""
    ours, theirs = [], []
    for writer in writers:
        till.enrol("c", writer.genuine[:references], replace=True)
        prepared = [channels(s, Kind.PRESSURE) for s in writer.genuine[:references]]
        for query in map(change, writer.genuine[12:] + writer.forged[:8]):
            ours.append(seconds(till.score, "c", query))
            theirs.append(seconds(plain_dtw, prepared, query))
    ours, theirs = 1000 * np.median(ours), 1000 * np.median(theirs)
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    writers = read_corpora([CORPORA / "svc2004-task2.zip"]).writers
    dutch = read_corpora([CORPORA / "sigcomp2011-dutch.zip"]).writers
    with tempfile.TemporaryDirectory() as folder, Verifier(folder, device="cpu") as till:
        rows = [
            [f"SVC2004 Task 2, {n} references", *side_by_side(till, writers, n)] for n in (5, 1, 10)
        ]
        rows.append(["SigComp2011, 5 references", *side_by_side(till, dutch, 5)])
        for count in (80, 200, 20_000):
            timed = side_by_side(till, writers[:10], 5, lambda s, n=count: with_points(s, n))
            rows.append([f"{count} points, 5 references", *timed])
        print_table(["Verifier.score", "ms", "plain DTW, ms", "times as fast"], rows)

        enrol = np.median([seconds(till.enrol, w.name, w.genuine[:5]) for w in writers])
        verify = np.median([seconds(till.verify, w.name, w.genuine[12]) for w in writers])
        print(
            f"\nWith the sync to disk: enrol {1000 * enrol:.1f} ms, verify {1000 * verify:.1f} ms\n"
        )

        query = writers[0].genuine[12]
        usual, huge = save(Path(folder), [query, with_points(query, 20_000)])
        command = program("tillsign"), "verify", "--home", folder, writers[0].name
        commands = {
            "tillsign verify, 1 file": (*command, usual),
            "tillsign verify, 200 files": (*command, *[usual] * 200),
            "tillsign verify, 20,000 points": (*command, huge),
            "python -c 'import torch'": (sys.executable, "-c", "import torch"),
        }
        rows = [
            [name, *"{:.2f} {:.0f}".format(*process(*c)).split()] for name, c in commands.items()
        ]
        print_table(["process", "s", "peak MB"], rows)


if __name__ == "__main__":
    main()
