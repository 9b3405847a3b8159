"""500 agents on Mosquitto with mutual TLS: python -m tests.benchmarks.fleet"""

import logging
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from edge_agent import Modality
from edge_agent.release.file import load_release, starter_path
from tests.benchmarks.page import publish
from tests.helpers.fleet import Fleet

SIZES, PER_PROCESS = (50, 500), 50
CALM, TROUBLED = 3, 10


def measure(size):
    logging.disable()
    start = load_release(starter_path(Modality.PEN))
    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), start, size, PER_PROCESS) as fleet,
    ):
        fleet.run(1)
        broker, spent = psutil.Process(fleet.broker._process.pid), []

        def note(_):
            spent.append([time.process_time(), sum(broker.cpu_times()[:2])])

        calm = float(np.median(fleet.run(CALM, before=note)))
        costs = 1000 * np.subtract(spent[-1], spent[0]) / CALM / size
        released = fleet.run(1, releasing=True)[0]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        held = broker.memory_info().rss / 2**20
        summaries, wrong = fleet.run_through_trouble(TROUBLED, deadline=2 * calm + 3)
    return {
        "A round, s": f"{calm:.2f}",
        "With a release that every till tests and installs, s": f"{released:.1f}",
        "The coordinator's processor time for each update, ms": f"{costs[0]:.1f}",
        "The broker's, ms": f"{costs[1]:.1f}",
        "The coordinator's peak memory, MB": f"{peak:.0f}",
        "The broker's memory, MB": f"{held:.0f}",
        f"Rounds completed, of {TROUBLED} troubled ones": str(sum(s.completed for s in summaries)),
        "Updates accepted in them": f"{sum(s.accepted for s in summaries):,}",
        "Lost, or counted twice": str(wrong),
    }


def main():
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # each with its own peak memory
        columns = list(fresh.map(measure, SIZES))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    publish("fleet", ["", *(f"{size} agents" for size in SIZES)], rows)


if __name__ == "__main__":
    main()
