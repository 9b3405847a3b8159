"""Do trials on canaries end as they should? First on made-up counts, then with real tills."""

import logging
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import numpy as np

from broker.fleet.local import LocalBroker
from edge_agent.release.calibration import Decision
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.kinds import Modality
from tests.benchmarks.page import publish
from tests.helpers.rig import Prepared, Rig
from tests.helpers.support import eventually
from tests.helpers.trials import shifted, trial
from trainer.coordinator import rollout
from trainer.coordinator.canaries import Ruling
from trainer.corpus.synthetic import synthetic_writer

TILLS, CUSTOMERS, VISITS = 10, 4, 20


def made_up():
    rows = []
    for tills, runs, few in ((10, 200, 2), (500, 20, 10)):
        for times, liars, lie in ((1, 0, 0), (1, few, 0.9), (2, 0, 0), (2, few, 0)):
            rng = np.random.default_rng(2024)
            ends = [trial(rng, tills, times, liars, lie) for _ in range(runs)]
            counts = Counter(ruling for ruling, _ in ends)
            order = Ruling.PROMOTE, Ruling.ROLL_BACK, Ruling.WAIT
            day = median(day for _, day in ends)
            rows.append([*map(str, (tills, times, liars, *(counts[r] for r in order))), f"{day:g}"])
    header = "Tills", "Times the reviews", "Liars", "Promoted", "Rolled back", "Undecided", "Day"
    publish("canaries", list(header), rows)


def real():
    """Staff confirm each review. The thresholds give 10% of reviews, and then 20%."""
    starter = load_release(starter_path(Modality.PEN))
    writers = [synthetic_writer(n, genuine=5 + 60, forged=0) for n in range(1, CUSTOMERS + 1)]
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalBroker(Path(folder, "fleet")) as broker,
        Rig(broker, Path(folder), starter) as rig,
    ):
        tills = {f"till-{n}": rig.till(f"till-{n}") for n in range(TILLS)}
        matcher, kind = tills["till-0"].models.get().matcher, writers[0].genuine[0].kind
        distances = [
            matcher.distances(
                matcher.template(w.genuine[:5], kind), matcher.embed(w.genuine[5:], kind)
            )
            for w in writers
        ]
        curves = starter.manifest.calibration.kinds[kind].curves(5)
        accept = curves.thresholds(starter.manifest.policy).accept
        limits = np.quantile(distances, [0.9, 0.8]) - accept
        rig.start, bad = (shifted(starter, float(by)) for by in limits)
        for name, till in tills.items():
            for writer in writers:
                till.enrol(writer.name, writer.genuine[:5])
            rig.agent(name, Prepared())
        rig.coordinate(TILLS + 1)  # never a quorum, so no rounds
        rig.wait_for_release(1)
        rollout.publish(rig.ledger, bad)
        eventually(lambda: len(rollout.canaries(rig.ledger)) == TILLS // 2)
        rig.wait_for_release(2, *rollout.canaries(rig.ledger))
        canaries, made, given = rollout.canaries(rig.ledger), Counter(), set()
        for turn in range(60):
            for name, till in tills.items():
                for at in range(turn * VISITS, (turn + 1) * VISITS):
                    writer = writers[at % CUSTOMERS]
                    verdict = till.verify(writer.name, writer.genuine[5 + at // CUSTOMERS % 60])
                    made[verdict.model, verdict.decision] += 1
                    given |= {name} if verdict.model == bad.name else set()
                    if verdict.decision is not Decision.ACCEPT:
                        till.feedback(writer.name, verdict.id, genuine=True)
            time.sleep(2)
            if len(rig.ledger.releases()) > 2:
                break
        rig.wait_for_release(3)
        for title, release in (("start", rig.start), ("published", bad)):
            total = sum(made[release.name, decision] for decision in Decision)
            print(f"{title}: {made[release.name, Decision.REVIEW] / total:.1%} of {total} reviewed")
        print(f"Reached {len(given)} of {TILLS} tills, all canaries: {given <= set(canaries)}")
        print(rig.ledger.activity.events(1)[0][1])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sys.argv[1:] or ("made_up", "real"):
        {"made_up": made_up, "real": real}[part]()
