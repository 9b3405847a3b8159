"""The synthetic pen model: python -m tests.benchmarks.synthetic ship|starter|swarm

The generator was designed on folds 0 and 1, and the shipped model is tuned on them. So folds 2 and
3 are its test. Searches and runs are kept in --out, and resume: empty it after changing the code.
"""

import argparse
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import astuple, replace

from broker.support.console import print_table
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.calibration import Policy
from edge_agent.release.file import SYNTHETIC_PATH, Release, load_release
from edge_agent.release.spec import Network
from tests.benchmarks.federation import corpus
from trainer.corpus.styles import Style
from trainer.corpus.synthetic import UNTUNED, synthetic_writers
from trainer.corpus.writers import hashes_of
from trainer.evaluation.calibrate import calibrate, calibration_gaps
from trainer.evaluation.metrics import eer_change, pooled_eer
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind
from trainer.networks.description import recipe_for
from trainer.training.checkpoint import load_checkpoint
from trainer.training.release import export_release
from trainer.training.train import train
from trainer.tuning.generator import tune_generator
from trainer.tuning.search import Effort

CORPORA = "svc2004-task1", "svc2004-task2", "sigcomp2011-dutch"
DESIGN, TEST = (0, 1), (2, 3)
SEEDS = range(3)
FULL, SHORT = (1500, 6000), (400, 1500)  # writers, and steps
FIRST_POPULATION = 1000  # apart from the synthetic writers that users make


@cache
def everyone():
    return corpus(*CORPORA)


def tuned(out, seed=0):
    volunteers = [w for w in everyone() if w.population == "svc2004" and w.fold in DESIGN]
    effort = Effort(writers=len(volunteers), particles=10, iterations=10, seed=seed)
    outcome = tune_generator(volunteers, effort, out / f"search-{seed}")
    print("Mismatch: {untuned:.2f} untuned, {tuned:.2f} tuned".format(**outcome.mismatches))
    return outcome.tuned


def trained(folder, size, style, generator, seed=0):
    writers = synthetic_writers(size[0], FIRST_POPULATION + seed, 6, 4, style, generator)
    recipe = recipe_for(Network.PEN, steps=size[1], seed=seed, validation_share=0)
    return train(writers, recipe, folder)


def tested(name, folds):
    """Where a corpus marks references, its other writers are its training set."""
    return [
        w for w in everyone() if w.corpus == name and w.fold in folds and w.split != "first-half"
    ]


def gaps_of(model, name, folds):
    matcher, writers = load_matcher(model), tested(name, folds)
    return list(measure_gaps(matcher, writers, richest_kind(writers), 0))


def distances_of(gaps, references):
    trials = draw_trials(gaps, references)
    return [t.genuine for t in trials], [t.forged for t in trials]


def eer(gaps, references):
    return pooled_eer(*distances_of(gaps, references))


def swarm(options):
    """Short runs on each generator."""
    eers = {}
    for seed in SEEDS:
        generators = {
            "cursive": (Style.CURSIVE, UNTUNED),
            "mixed": (Style.MIXED, UNTUNED),
            "tuned": (Style.MIXED, tuned(options.out, seed)),
        }
        for name, generator in generators.items():
            run = trained(options.out / f"{name}-{seed}", SHORT, *generator, seed)
            gaps = [gaps_of(run.exported(gradient=False), title, TEST) for title in CORPORA]
            found = [100 * eer(own, count).value for count in (5, 1) for own in gaps]
            eers.setdefault(name, []).append(found)
            print(name, seed, np.round(found, 2), flush=True)
    rows = [[name, *(f"{v:.1f}" for v in np.mean(own, axis=0))] for name, own in eers.items()]
    for name in ("cursive", "mixed"):
        change = np.subtract(eers["tuned"], eers[name])
        errors = change.std(axis=0, ddof=1) / len(SEEDS) ** 0.5
        cells = map("{:+.1f} ± {:.1f}".format, change.mean(axis=0), errors)
        rows.append([f"tuned less {name}", *cells])
    print_table(["generator", *(f"{name}, {n}" for n in (5, 1) for name in CORPORA)], rows)


def ship(options):
    """Writes the release. Its errors are at thresholds from the design folds alone."""
    run = trained(options.out / "shipped", FULL, Style.MIXED, tuned(options.out))
    gaps = calibration_gaps(load_matcher(run.exported(gradient=False)), everyone())
    release = export_release(run, calibrate(gaps))
    provenance = replace(release.manifest.provenance, calibrated_on=sorted(hashes_of(everyone())))
    Release(release.model, replace(release.manifest, provenance=provenance)).save(SYNTHETIC_PATH)

    fitted = calibrate({k: [t for t in own if t.writer.fold in DESIGN] for k, own in gaps.items()})
    rows = []
    for name, count, (kind, tables) in product(CORPORA, (5, 1), gaps.items()):
        if own := [table for table in tables if table.writer in tested(name, TEST)]:
            limit = fitted.kinds[kind].curves(count).thresholds(Policy()).accept
            trials = draw_trials(own, count)
            paces = [[t.hurried[pace] for t in trials] for pace in trials[0].hurried]
            genuine, *forged = (
                100 * np.mean(np.concatenate(distances) <= limit)
                for distances in ([t.genuine for t in trials], [t.forged for t in trials], *paces)
            )
            rates = 100 * eer(own, count).value, genuine, forged[0], max(forged)
            rows.append([name, str(count), kind, *(f"{rate:.1f}" for rate in rates)])
    print_table(["corpus", "references", "kind", "EER", "genuine", "forgeries", "worst pace"], rows)


def starter(options):
    """Beside the test folds' runs of `make starter-pen`."""
    shipped, rows = load_release(SYNTHETIC_PATH).model, []
    folds = {n: load_checkpoint(options.folds / f"fold-{n}").exported(gradient=False) for n in TEST}
    for name in CORPORA:
        both = [
            [table for fold, model in side.items() for table in gaps_of(model, name, [fold])]
            for side in (folds, dict.fromkeys(TEST, shipped))
        ]
        for count in (5, 1):
            change = eer_change(*(distances_of(gaps, count) for gaps in both))
            cells = (f"{100 * eer(gaps, count).value:.1f}" for gaps in both)
            interval = "{:+.1f} ({:+.1f} to {:+.1f})".format(*100 * np.array(astuple(change)))
            rows.append([name, str(count), *cells, interval])
    print_table(["corpus", "references", "starter", "synthetic", "difference"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ship, starter, swarm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--out", type=Path, default=Path("runs/synthetic-pen"))
    parser.add_argument("--folds", type=Path, default=Path("runs/starter-pen-folds"))
    options = parser.parse_args()
    parts[options.part](options)
