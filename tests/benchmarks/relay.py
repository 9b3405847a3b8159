"""From one till through the hub to another, by what else the hub does.

python -m tests.benchmarks.relay
"""

import logging
import os
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil

from broker.fleet.local import LocalBroker
from edge_agent import Modality
from edge_agent.release.file import load_release, starter_path
from tests.benchmarks.page import publish
from tests.helpers.hubs import hub_process
from tests.helpers.rig import Prepared, Rig, running
from tests.helpers.sharers import Sharer, Wire
from tests.helpers.support import eventually
from trainer.coordinator.ledger import Ledger
from trainer.corpus.synthetic import save_corpus, synthetic_writers

SECONDS, ENROLMENT_BYTES = 20, 6000


def delays(sender, receiver, wire):
    end, taken = time.monotonic() + SECONDS, []
    while time.monotonic() < end:
        entry = sender.record("enrolment", os.urandom(8), os.urandom(ENROLMENT_BYTES))
        receiver.got, began = [], time.perf_counter()
        sender.send(entry)
        while not any(got.record == entry.record for got in receiver.got):
            assert wire.nudged()
            receiver.sync()
        taken.append(time.perf_counter() - began)
        time.sleep(np.random.uniform(0, 0.1))
    return [str(len(taken)), *(f"{1000 * np.percentile(taken, p):.0f}" for p in (50, 99))]


def flood(till, wire):
    """The largest requests, as fast as the broker takes them."""
    batch = [till.record("visit", number % 30) for number in range(1000)]

    def loop(stop):
        while not stop.wait(0.001):
            if wire.link.backlog < 32:
                wire.post(till.request(batch))

    return running(loop)


def main():
    logging.disable()
    with ExitStack() as stack:
        root, model = Path(stack.enter_context(tempfile.TemporaryDirectory())), Modality.PEN
        broker, state = stack.enter_context(LocalBroker(root / "fleet")), root / "state"
        tills = [Sharer(broker.folder, n, g).adopt() for n, g in ("ag", "bg", "ch")]
        wires = [stack.enter_context(Wire(till)) for till in tills]
        pair = tills[0], tills[1], wires[1]
        with hub_process(broker.folder, state):
            tills[1].holds()
            rows = [["Nothing", *delays(*pair)]]
            with flood(tills[2], wires[2]):
                rows.append(["A till floods it", *delays(*pair)])

        rig = stack.enter_context(Rig(broker, root, load_release(starter_path(model))))
        save_corpus(synthetic_writers(40, seed=1), root / "volunteers")
        rig.agent("trains", Prepared())
        rounds = "--model", starter_path(model), "--corpus", root / "volunteers"
        with (
            hub_process(broker.folder, state, *rounds, "--quorum=1", "--interval=0") as hub,
            closing(Ledger(state)) as ledger,
        ):
            tills[1].holds()
            rows.append(["It starts, and measures its model", *delays(*pair)])
            eventually(lambda: ledger.releases() or hub.poll(), 300)
            spent = psutil.Process(hub.pid).cpu_times().user
            rows.append(["It trains and gates, round after round", *delays(*pair)])
            assert psutil.Process(hub.pid).cpu_times().user - spent > SECONDS / 10
    publish("relay", ["The hub's other work", "Records", "Median, ms", "p99, ms"], rows)


if __name__ == "__main__":
    main()
