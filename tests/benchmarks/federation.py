"""Federated against central training on real corpora: python -m tests.benchmarks.federation

Every federated run has a real broker and agent processes. Results are kept in --out, so the
command resumes until the code changes.
Fold k is the test, fold k + 1 the coordinator's, and the rest are on tills.
"""

import argparse
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
from joblib import Parallel, delayed

from broker.protocol.messages import Training
from broker.support.console import print_table
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release
from edge_agent.release.runtime import Device
from tests.benchmarks.cache import cache_folder
from tests.helpers.support import CORPORA
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.strategies import choose
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.read import read_corpora
from trainer.corpus.writers import by_corpus
from trainer.evaluation.metrics import pooled_eer
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind
from trainer.simulation import fleet as simulation
from trainer.simulation.roles import Roles, assign_roles, deal
from trainer.simulation.scenario import first_release

START_EPOCHS = 20

# Tills, whether they hold forgeries, the strategy, and the hostile updates' length in norm bounds.
FEDERATED = {
    "2 tills": (2, True, "fedavg", None),
    "5 tills": (5, True, "fedavg", None),
    "5 tills, float32 updates": (5, True, "fedavg", None),
    "10 tills": (10, True, "fedavg", None),
    "5 tills, genuine only": (5, False, "fedavg", None),
    "2 of 10 send 1,000 times the bound": (10, True, "fedavg", 1000),
    "2 of 10 hostile within the bound": (10, True, "fedavg", 0.99),
    "the same, trimmed mean": (10, True, "trimmed-mean", 0.99),
    "new pad: 5 tills, genuine only": (5, False, "fedavg", None),
}
CONDITIONS = ["start", "coordinator alone", "central", "new pad: start", *FEDERATED]


@cache
def corpus(*names):
    return read_corpora([CORPORA / f"{name}.zip" for name in names]).writers


def roles(condition, fold, tills):
    svc = corpus("svc2004-task1", "svc2004-task2")
    if not condition.startswith("new pad"):
        return assign_roles(svc, tills, fold)
    dutch = corpus("sigcomp2011-dutch")
    test = [writer for writer in dutch if writer.fold == fold and writer.split == "ref-files"]
    return Roles(
        assign_roles(svc, 1, fold).volunteers,
        deal([w for w in dutch if w.fold != fold], tills),
        test,
    )


def start_of(fold, seed, out):
    path = out / f"start-{fold}-{seed}.tillsign"
    if not path.exists():
        first_release(roles("start", fold, 1).volunteers, START_EPOCHS, seed).save(path)
    return load_release(path)


def launcher(length, honest=simulation.agent_process):
    @contextmanager
    def launch(home, *options):
        if length is None or home.name not in ("till-1", "till-2"):
            with honest(home, *options) as process:
                yield process
            return
        command = [sys.executable, "-m", "tests.benchmarks.hostile_agent", home, str(length)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()

    return launch


def models(condition, fold, seed, count, out):
    """The test writers, the last model, the last one released, and the number of releases."""
    tills, forgeries, strategy, hostile = FEDERATED.get(condition, (1, True, "fedavg", None))
    who, start = roles(condition, fold, tills), start_of(fold, seed, out)
    quorum = tills - 2 if hostile == 1000 else tills
    settings = Settings(
        Training(quantised="float32" not in condition),
        choose(strategy, {}),
        tills=tills,
        quorum=quorum,
        interval=0,
        seed=seed,
    )
    volunteers = Volunteers(start, who.volunteers, Device.CPU)
    rounds, model = Rounds(volunteers, settings), start.model
    if condition in FEDERATED:
        with mock.patch.object(simulation, "agent_process", launcher(hostile)):
            steps = simulation.simulate(start, rounds, who.tills, count, forgeries=forgeries)
        releases = sum(step.summary.release is not None for step in steps)
        return who.test, steps[-1].trained, steps[-1].released, releases
    if condition == "central":
        # One run over the pooled writers, showing each signature as often as the rounds do.
        volunteers.training += who.tills[0]
        training = Training(count * settings.training.epochs, max_count=1_000_000)
        model = volunteers.train(model, training, np.random.default_rng(seed))
    if condition == "coordinator alone":
        for number in range(1, count + 1):
            model = rounds.train_centrally(model, settings, number)
    return who.test, model, None, None


def distances(model, writers):
    """For each corpus and writer: the genuine and the forged distances, with 5 references."""
    return {
        name: [
            [t.genuine.tolist(), t.forged.tolist()]
            for t in draw_trials(
                list(measure_gaps(load_matcher(model), group, richest_kind(group), 0)), 5
            )
        ]
        for name, group in by_corpus(writers).items()
    }


def measure(condition, fold, seed, count, out):
    path = out / f"{condition}-{fold}-{seed}.json"
    if not path.exists():
        test, trained, released, releases = models(condition, fold, seed, count, out)
        result = {"trained": distances(trained, test), "releases": releases}
        result["released"] = released and distances(released, test)
        path.write_bytes(msgspec.json.encode(result))
    return msgspec.json.decode(path.read_bytes())


def eer(folds, stage):
    """Pooled over folds with one threshold, then the mean over corpora."""
    if not folds[0][stage]:
        return np.nan
    pooled = ([w for fold in folds for w in fold[stage][name]] for name in folds[0][stage])
    columns = (
        [list(map(np.array, side)) for side in zip(*writers, strict=True)] for writers in pooled
    )
    return 100 * np.mean([pooled_eer(*sides).value for sides in columns])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/federation"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("conditions", nargs="*", default=CONDITIONS)
    options = parser.parse_args()
    out = cache_folder(options.out, options.rounds)
    rows, seeds = [], range(options.seeds)
    with Parallel(2) as parallel:
        for condition in options.conditions:
            # By name, so that each worker keeps the corpora that it has read.
            from tests.benchmarks.federation import measure

            runs = parallel(
                delayed(measure)(condition, f, s, options.rounds, out)
                for s in seeds
                for f in range(4)
            )
            by_seed = [runs[4 * seed : 4 * seed + 4] for seed in seeds]
            cells, apart = [condition], []
            for stage in ("trained", "released"):
                eers = [eer(folds, stage) for folds in by_seed]
                listed = ", ".join(f"{value:.2f}" for value in eers)
                apart.append(np.mean([eer([run], stage) for run in runs]))
                cells.append("-" if np.isnan(eers[0]) else f"{np.mean(eers):.2f} ({listed})")
            cells.append(" / ".join(f"{value:.2f}" for value in apart if not np.isnan(value)))
            released = sum(run["releases"] or 0 for run in runs)
            rows.append(
                [
                    *cells,
                    f"{released} of {options.rounds * len(runs)}"
                    if condition in FEDERATED
                    else "-",
                ]
            )
            print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print_table(
        ["condition", "EER %, no gate (by seed)", "as released", "mean of folds", "passed"], rows
    )


if __name__ == "__main__":
    main()
