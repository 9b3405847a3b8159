"""Thresholds from a few writers, on the others: python -m tests.benchmarks.few_writers

It needs the folds of `make starter-pen`. Each writer is scored by the fold that never saw them.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np

from broker.support.console import print_table
from edge_agent import Policy
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release
from tests.benchmarks.federation import corpus
from trainer.corpus.writers import FOLDS
from trainer.evaluation import calibrate
from trainer.evaluation.evaluate import joined
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind

CORPORA = "svc2004-task1", "svc2004-task2", "sigcomp2011-dutch"
SAMPLES = 200


def unseen_gaps(name, folds):
    for fold in range(FOLDS):
        matcher = load_matcher(load_release(folds / f"fold-{fold}/pen.tillsign").model)
        test = [w for w in corpus(name) if w.fold == fold and w.split != "first-half"]
        yield from measure_gaps(matcher, test, richest_kind(test), 10)


def cells(trials, count):
    rng, rates = np.random.default_rng(1), []
    for _ in range(SAMPLES):
        order = [trials[at] for at in rng.permutation(len(trials))]
        accept = calibrate._curves(order[:count]).thresholds(Policy()).accept
        rates.append([np.mean(joined(order[count:], q) <= accept) for q in ("forged", "genuine")])
    forged, genuine = np.array(rates).T
    missed = np.mean(forged > Policy().forgeries_accepted)
    return 100 * np.array([forged.mean(), np.quantile(forged, 0.95), missed, genuine.mean()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=Path, default=Path("runs/starter-pen-folds"))
    folds, rows = parser.parse_args().folds, []
    for name in CORPORA:
        trials = draw_trials(list(unseen_gaps(name, folds)), 5)
        for count in (5, 10, 20):
            with patch.object(calibrate, "FEW_WRITERS", 0):
                without = cells(trials, count)
            pairs = zip(without, cells(trials, count), strict=True)
            rows.append([name, str(count), *(f"{a:.1f} / {b:.1f}" for a, b in pairs)])
    columns = "forgeries accepted", "95th percentile", "promise missed", "genuine accepted"
    print_table(["%, without / with the bound", "writers", *columns], rows)


if __name__ == "__main__":
    main()
