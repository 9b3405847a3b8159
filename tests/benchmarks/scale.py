"""500 and 5,000 light agents on Mosquitto with mutual TLS: python -m tests.benchmarks.scale"""

import logging
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from edge_agent import Modality
from edge_agent.release.file import load_release, starter_path
from tests.benchmarks.page import publish
from tests.helpers.fleet import Fleet

SIZES, PER_PROCESS, ROUNDS = (500, 5000), 200, 5


def measure(size):
    logging.disable()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # Mosquitto has a socket for each
    start = load_release(starter_path(Modality.PEN))
    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), start, size, PER_PROCESS, light=True) as fleet,
    ):
        seconds, summaries, wrong = fleet.run_tagged(ROUNDS)
    return np.median(seconds), {
        f"Rounds completed, of {ROUNDS}": str(sum(summary.completed for summary in summaries)),
        "Updates accepted": f"{sum(summary.accepted for summary in summaries):,}",
        "Lost, or counted twice": str(wrong),
        "The coordinator's peak memory, MB": (
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}"
        ),
    }


def main():
    sizes = list(map(int, sys.argv[1:])) or SIZES
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # each with its own peak memory
        times, columns = zip(*fresh.map(measure, sizes), strict=True)
    rows = [
        ["A round, s", *(f"{time:.1f}" for time in times)],
        ["Times as long", *(f"{time / times[0]:.1f}" for time in times)],
        *([name, *(column[name] for column in columns)] for name in columns[0]),
    ]
    publish("scale", ["", *(f"{size:,} agents" for size in sizes)], rows)


if __name__ == "__main__":
    main()
