"""Duplicates at enrolment, and the swarm's speed: python -m tests.benchmarks.augmentation

Each network trains on one corpus, the swarm tunes on that corpus's validation writers, and
another corpus is the test. Work is kept in --out, so the command resumes
as long as the code is unchanged.
"""

import argparse
import time
from pathlib import Path

import msgspec
import numpy as np
from joblib import Parallel, delayed

from broker.support.console import print_table
from edge_agent.augment.augmenters import Augmentation, AugmenterName, augmenter_of
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release
from edge_agent.release.spec import Network
from tests.benchmarks.cache import cache_folder
from tests.benchmarks.federation import corpus
from trainer.corpus.writers import hold_out
from trainer.evaluation.metrics import pooled_eer
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind
from trainer.networks.description import recipe_for
from trainer.training.release import export_release
from trainer.training.train import train
from trainer.tuning.search import Objective, Search
from trainer.tuning.tune import tune

BHSIG = "bhsig260-bengali", "bhsig260-hindi"
CORPORA = {
    Network.PEN: (("sigcomp2011-dutch",), "svc2004-task2"),
    Network.IMAGE: (BHSIG, "cedar"),
}
CASES = ["pen/pen", "image/duplicator"]


def prepare(network, out):
    """The release, and its validation writers."""
    writers, recipe = corpus(*CORPORA[network][0]), recipe_for(network)
    validation = hold_out(writers, recipe.validation_share, recipe.seed)[1]
    if not (path := out / network / f"{network}.tillsign").exists():
        export_release(train(writers, recipe, path.parent), validation).save(path)
    return load_release(path), validation


def eers(model, writers, path):
    if not path.exists():
        gaps = list(measure_gaps(load_matcher(model), writers, richest_kind(writers), 0))
        draws = [draw_trials(gaps, references) for references in (1, 2, 3)]
        rates = [pooled_eer([t.genuine for t in d], [t.forged for t in d]) for d in draws]
        path.write_bytes(msgspec.json.encode(list(map(str, rates))))
    return msgspec.json.decode(path.read_bytes())


def compare(case, objectives, seeds, out):
    network, augmenter = Network(case.split("/")[0]), AugmenterName(case.split("/")[1])
    release, validation = prepare(network, out)
    settings = {"none": None, "default": augmenter_of(augmenter).DEFAULTS}
    for objective in objectives:
        for seed in range(seeds):
            name, start = f"{objective}, seed {seed}", time.perf_counter()
            search = Search(augmenter, objective, seed=seed)
            outcome = tune(release, validation, search, out / case / name, jobs=2)
            best, settings[name] = outcome.swarm.costs.min(axis=(0, 2)), outcome.tuned.ranges
            took = f"{len(outcome.subjects)} writers, {time.perf_counter() - start:.0f} s"
            print(f"{case}, {name}: {took}, cost {np.mean(best):.4f}, {settings[name]}", flush=True)
    count, test = load_matcher(release.model).DUPLICATES, corpus(CORPORA[network][1])
    rows = Parallel(2)(
        delayed(eers)(
            release.model.with_augmentation(
                ranges and Augmentation(augmenter, ranges, False, count)
            ),
            test,
            out / case / f"{name}.json",
        )
        for name, ranges in settings.items()
    )
    header = [f"{case}: EER %", "1 reference", "2", "3"]
    print_table(header, [[name, *row] for name, row in zip(settings, rows, strict=True)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/augmentation"))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--eer", action="store_true", help="Tune for the EER as well.")
    parser.add_argument("cases", nargs="*", default=CASES)
    options = parser.parse_args()
    options.out = cache_folder(options.out)
    for case in options.cases:
        compare(case, list(Objective)[: 1 + options.eer], options.seeds, options.out)


if __name__ == "__main__":
    main()
