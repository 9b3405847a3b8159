"""What drills gain, with real agents on a real broker: python -m tests.benchmarks.drills

Seed k tests on fold k, whose writers no till holds. Results are kept in --out, so the command
resumes; empty that folder after a change to the code. With BENCH_PAGE=docs/drills.md, the table
goes into that page.
"""

import argparse
import tempfile
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np

from broker.protocol.messages import Training
from edge_agent.learning.episodes import Signer
from edge_agent.learning.loading import load_learner
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network
from edge_agent.store.store import Store
from tests.benchmarks.federation import corpus, launcher
from tests.benchmarks.page import publish
from trainer.coordinator.settings import Settings
from trainer.coordinator.strategies.fedavgm import FedAvgM
from trainer.corpus.styles import Style
from trainer.corpus.synthetic import synthetic_writers
from trainer.evaluation.metrics import headline_eer
from trainer.simulation import fleet as simulation
from trainer.simulation.roles import assign_drills
from trainer.simulation.scenario import DRILL_ROUNDS, run_scenario

SVC = "svc2004-task1", "svc2004-task2"
# The corpora, the tills (None for all that the writers fill), and the hostile updates' length.
CONDITIONS = {
    "pen": (SVC, None, None),
    "image": (("utsig-part",), None, None),
    "hostile": (SVC, 10, 0.99),
}
RATES = "eer", "genuine_accepted", "forgeries_accepted", "hurried_accepted", "strangers_accepted"


def synthetic_only(path):
    """A pen release that owes nothing to any corpus, not even its thresholds."""
    if not path.exists():
        from trainer.networks.description import recipe_for
        from trainer.training.release import export_release
        from trainer.training.train import train

        recipe = recipe_for(Network.PEN, steps=2500, validation_share=0)
        with tempfile.TemporaryDirectory() as folder:
            run = train(synthetic_writers(300, 100, 8, 5, Style.MIXED), recipe, Path(folder))
            export_release(run, synthetic_writers(24, 101, 20, 6, Style.MIXED)).save(path)
    return path


def central_eer(start, roles, epochs, seed):
    """After one run over the very signatures that the tills train on."""
    signers = []
    for staff in roles.tills:
        with tempfile.TemporaryDirectory() as home, Store(Path(home)) as store:
            simulation.drill(store, staff)
            trained = store.drills.counted(start.model.spec.modality, held_out=False)
            signers += [
                Signer(w.references + w.later, w.forged) for w in map(store.drills.load, trained)
            ]
    training, rng = Training(epochs, max_count=1_000_000), np.random.default_rng(seed)
    weights = load_learner(start.model).fine_tune(start.model.weights, signers, training, rng)
    return headline_eer(load_matcher(start.model.with_weights(weights)), roles.test)


def run(condition, start, seed, rounds):
    corpora, agents, hostile = CONDITIONS[condition]
    roles = assign_drills(corpus(*corpora), agents, seed, seed)
    size = len(roles.tills)
    settings = Settings(
        strategy=FedAvgM(), tills=size, quorum=size, interval=0, seed=seed, survey_every=rounds
    )
    with mock.patch.object(simulation, "agent_process", launcher(hostile)):
        report = run_scenario(roles, start, settings, rounds, device=Device.CPU, progress=print)
    central = None if hostile else central_eer(start, roles, rounds, seed)
    return msgspec.to_builtins(report) | {"central": central}


def rows_of(condition, runs):
    def cell(values):
        if None in values:
            return "-"
        return f"{100 * np.mean(values):.1f} ({', '.join(f'{100 * v:.1f}' for v in values)})"

    def row(name, chosen):
        tests = [chosen([release["test"] for release in run["releases"]]) for run in runs]
        return [f"{condition}: {name}", *(cell([test[rate] for test in tests]) for rate in RATES)]

    def recalibrated(tests):
        return [test for test in tests if test["eer"] == tests[0]["eer"]][-1]

    def worst(tests):
        return {
            rate: (min if "genuine" in rate else max)(t[rate] for t in tests[1:] or tests)
            for rate in RATES
        }

    yield row("without the fleet", lambda tests: tests[0])
    yield row("the field's thresholds alone", recalibrated)
    yield row(f"released after {runs[0]['rounds_completed']} rounds", lambda tests: tests[-1])
    blank = ["-"] * (len(RATES) - 1)
    if condition == "hostile":
        yield row("the worst of any release", worst)
    else:
        yield [
            f"{condition}: the last round, ungated",
            cell([r["rounds"][-1]["eer_trained"] for r in runs]),
            *blank,
        ]
        yield [f"{condition}: central training", cell([run["central"] for run in runs]), *blank]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/drills"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=DRILL_ROUNDS)
    parser.add_argument("--image", type=Path, help="A release that has not seen UTSig.")
    parser.add_argument("conditions", nargs="*", default=list(CONDITIONS))
    options, rows = parser.parse_args(), []
    if "image" in options.conditions and not options.image:
        parser.error("the image condition needs --image")
    options.out.mkdir(parents=True, exist_ok=True)
    for condition in options.conditions:
        start = (
            options.image if condition == "image" else synthetic_only(options.out / "pen.tillsign")
        )
        paths = [options.out / f"{condition}-{seed}.json" for seed in range(options.seeds)]
        for seed, path in enumerate(paths):
            if not path.exists():
                result = run(condition, load_release(start), seed, options.rounds)
                path.write_bytes(msgspec.json.encode(result))
        rows += rows_of(condition, [msgspec.json.decode(path.read_bytes()) for path in paths])
    publish("drills", ["%, mean (by seed)", *(rate.replace("_", " ") for rate in RATES)], rows)


if __name__ == "__main__":
    main()
