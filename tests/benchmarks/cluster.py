"""500 agents on three RabbitMQ nodes, of which one is killed: python -m tests.benchmarks.cluster

It needs `rabbitmq-server` 4 on the PATH.
"""

import logging
import shutil
import sys
import tempfile
import time
from pathlib import Path

from edge_agent import Modality, Verifier
from edge_agent.release.file import load_release, starter_path
from tests.benchmarks.page import publish
from tests.helpers.fleet import GROUP, Fleet
from tests.helpers.rabbit import Cluster
from trainer.coordinator.hub import open_hub

SIZE, PER_PROCESS, GROUPED = 500, 50, 50
ROUNDS, KILLED_IN = 5, 2
CATCH_UP_SECONDS = 120


def missing_copies(fleet):
    """Each till of a group should hold the customer that each of the others enrolled."""
    missing = 0
    for number, name in enumerate(fleet.grouped):
        with Verifier(fleet.root / name, device="cpu") as till:
            held = {enrolment.record.customer for enrolment in till.store.customers}
        first = number - number % GROUP
        missing += len(set(fleet.grouped[first : first + GROUP]) - held)
    return missing


def node_of_the_coordinator(cluster):
    logs = (cluster.log(number) for number in range(len(cluster.ports)))
    latest = [
        max((x for x in log.splitlines() if "CN=coordinator" in x), default="") for log in logs
    ]
    return latest.index(max(latest))  # a line begins with its time


def main():
    if not shutil.which("rabbitmq-server"):
        print("SKIPPED the cluster: needs rabbitmq-server")
        return
    logging.disable()
    size, start = (
        int(sys.argv[1]) if sys.argv[1:] else SIZE,
        load_release(starter_path(Modality.PEN)),
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), start, size, PER_PROCESS, Cluster, grouped=GROUPED) as fleet,
    ):

        def trouble(number):
            if number == KILLED_IN:
                node = node_of_the_coordinator(fleet.broker)
                fleet.tell("enrol", fleet.grouped)
                time.sleep(0.3)  # so that some of those are on their way
                fleet.broker.kill_node(node)

        seconds, summaries, wrong = fleet.run_tagged(ROUNDS, trouble)
        deadline = time.monotonic() + CATCH_UP_SECONDS
        with open_hub(fleet.broker.folder, fleet.root / "state"):
            while (missing := missing_copies(fleet)) and time.monotonic() < deadline:
                time.sleep(2)
    rows = [
        [f"Rounds completed, of {ROUNDS}", str(sum(summary.completed for summary in summaries))],
        [f"Updates accepted, of {ROUNDS * size:,}", f"{sum(s.accepted for s in summaries):,}"],
        ["Lost, or counted twice", str(wrong)],
        [f"Copies of shared customers missing, of {len(fleet.grouped) * GROUP}", str(missing)],
        ["The round before the kill, s", f"{seconds[KILLED_IN - 1]:.1f}"],
        ["The round of the kill, s", f"{seconds[KILLED_IN]:.1f}"],
        ["The last round, s", f"{seconds[-1]:.1f}"],
    ]
    publish("cluster", ["", f"{size} agents"], rows)


if __name__ == "__main__":
    main()
