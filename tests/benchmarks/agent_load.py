"""Verify while an agent fine-tunes: python -m tests.benchmarks.agent_load"""

import tempfile
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path

import numpy as np

from broker.fleet.local import LocalBroker
from broker.protocol.messages import Training
from edge_agent import Verifier
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.kinds import Modality
from tests.benchmarks.page import publish
from tests.benchmarks.size import sized
from tests.benchmarks.speed import seconds
from tests.helpers.rig import few_volunteers, running
from tests.helpers.support import CORPORA, eventually
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.read import read_corpora
from trainer.simulation.fleet import agent_process, set_up_till


def latencies(till, writers):
    """The p50 and p99 in ms of a verdict every 10 ms, sync to disk included."""
    times = []
    for _, writer in zip(range(sized(400, 5)), cycle(writers)):
        times.append(seconds(till.verify, f"{writer.corpus}/{writer.name}", writer.forged[0]))
        time.sleep(0.01)
    return [f"{ms:.1f}" for ms in 1000 * np.percentile(times, [50, 99])]


def main():
    corpus = CORPORA / "sigcomp2011-dutch.zip"  # the longest captures
    writers = read_corpora([corpus], sized(20, 8)).writers
    start = load_release(starter_path(Modality.PEN))
    volunteers = Volunteers(start, few_volunteers())
    rounds = Rounds(volunteers, Settings(Training(epochs=100), tills=1, quorum=1))
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalBroker(Path(folder, "fleet")) as broker,
        closing(Ledger(Path(folder), create=True)) as ledger,
    ):
        set_up_till(broker.folder, home := Path(folder, "till"), writers, forgeries=True)
        rounds.prepare(ledger, start)
        with Verifier(home) as till:
            rows = [["With no agent", *latencies(till, writers), "-"]]
            with (
                agent_process(home) as agent,
                open_hub(broker.folder, Path(folder)) as hub,
                running(Coordinator(hub, ledger, rounds).run),
            ):
                eventually(lambda: "training for round" in (home / "agent.log").read_text())
                busy = latencies(till, writers)
                status = Path(f"/proc/{agent.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
                rows.append([f"While it trains on {len(writers)} customers", *busy, f"{peak:.0f}"])
    publish("agent", ["`verify`", "p50, ms", "p99, ms", "The agent's peak MB"], rows)


if __name__ == "__main__":
    main()
