"""What a tuned augmenter gains a default network: python -m tests.benchmarks.augmentation

Each network trains on one corpus, the swarm tunes on that corpus's validation writers, and
another corpus is the test. Work is kept in --out, so the command resumes
as long as the code is unchanged.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from broker.support.console import print_table
from edge_agent.augment.augmenters import AugmenterName
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network
from tests.benchmarks.cache import cache_folder
from tests.benchmarks.federation import corpus
from trainer.corpus.writers import hold_out
from trainer.evaluation.metrics import pooled_eer, resampled_eers
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind
from trainer.networks.description import recipe_for
from trainer.training.checkpoint import Run
from trainer.training.processes import join_processes
from trainer.training.release import export_release
from trainer.training.train import Trainer
from trainer.tuning.search import Search
from trainer.tuning.tune import tune

CASES = {  # the source, the test and the steps
    Network.PEN: ("sigcomp2011-dutch", "svc2004-task2", 3000),
    Network.IMAGE: ("bhsig260-bengali", "cedar", 1000),
}
EFFORT = {"writers": 8, "signatures": 6, "particles": 6, "iterations": 5}
REFERENCES = (1, 3, 5)


def trained(recipe, writers, augmentation=None):
    run = Run(recipe, [], [], [], augmentation=augmentation)
    trainer = Trainer(run, writers, join_processes(Device.CPU), None)
    list(trainer.steps())
    return trainer.checkpoint()


def distances(model, writers):
    """For each number of references: each writer's genuine distances, and the forged ones."""
    gaps = list(measure_gaps(load_matcher(model), writers, richest_kind(writers), 0))
    draws = [draw_trials(gaps, references) for references in REFERENCES]
    return [([t.genuine for t in trials], [t.forged for t in trials]) for trials in draws]


def measure(network, seed, source, test, out):
    """The distances for each use of the augmenter."""
    recipe = recipe_for(network, steps=CASES[network][2], seed=seed)
    training, validation = hold_out(source, 0.125, seed)
    release = export_release(trained(recipe, training), validation)
    search = Search(AugmenterName(network.traits.augmenters[0]), seed=seed, **EFFORT)
    tuned, plain = tune(release, validation, search, out, jobs=1).tuned.augmentation, release.model
    models = {
        "none": plain,
        "training": trained(recipe, training, replace(tuned, training=True)).exported(False),
        "enrolment": plain.with_augmentation(replace(tuned, duplicates=3)),
    }
    return {use: distances(model, test) for use, model in models.items()}


def summary(seeds, use, column):
    """The mean EER, and its change with a 95% interval from paired resamples of the writers."""
    sides = [[seed[name][column] for seed in seeds] for name in ("none", use)]
    before, after = (100 * np.mean([pooled_eer(*d).value for d in side]) for side in sides)
    olds, news = (100 * np.mean([resampled_eers(*d) for d in side], axis=0) for side in sides)
    low, high = np.quantile(news - olds, [0.025, 0.975])
    return f"{after:.1f}" + f", {after - before:+.1f} ({low:+.1f} to {high:+.1f})" * (use != "none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/augmentation"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("networks", nargs="*", type=Network, default=list(CASES))
    options = parser.parse_args()
    for network in options.networks:
        corpora, seeds = [corpus(name) for name in CASES[network][:2]], []
        for seed in range(options.seeds):
            folder = cache_folder(options.out) / f"{network}-{seed}"
            if not (path := folder / "distances.pickle").exists():
                path.write_bytes(pickle.dumps(measure(network, seed, *corpora, folder)))
            seeds.append(pickle.loads(path.read_bytes()))
        rows = [[use, *(summary(seeds, use, n) for n in range(3))] for use in seeds[0]]
        print_table([f"{network}: EER %", *(f"references: {n}" for n in REFERENCES)], rows)


if __name__ == "__main__":
    main()
