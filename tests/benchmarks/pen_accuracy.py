"""The pen recipe beyond its folds: python -m tests.benchmarks.pen_accuracy [touch left-out parts]

`touch` needs the folds of `make starter-pen`. Work is kept in --out, so the command resumes
as long as the code is unchanged.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from broker.support.console import print_table
from edge_agent import Kind, PenSignature
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release
from edge_agent.release.spec import Network
from tests.benchmarks.cache import cache_folder
from tests.benchmarks.federation import corpus
from trainer.corpus.writers import FOLDS, by_corpus, hold_out
from trainer.evaluation import report
from trainer.evaluation.baseline import PlainDtw
from trainer.evaluation.evaluate import measure, summarise
from trainer.evaluation.metrics import pooled_eer
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind
from trainer.networks.description import recipe_for
from trainer.networks.pen import PenEncoder
from trainer.training.release import export_release
from trainer.training.train import train

SVC, DUTCH = ("svc2004-task1", "svc2004-task2"), ("sigcomp2011-dutch",)
SHORT, SEEDS = 4000, 3


def eer(gaps, references=5):
    trials = draw_trials(gaps, references)
    return pooled_eer([t.genuine for t in trials], [t.forged for t in trials])


def on_a_touch_screen(signature):
    """At 60 Hz, on 300 pixels, with no pressure."""
    table = np.column_stack([signature.xy, np.maximum.accumulate(signature.time)])
    strokes = []
    for stroke in np.split(table, np.flatnonzero(signature.starts)[1:]):
        ticks = np.arange(stroke[0, 2], stroke[-1, 2] + 1, 1000 / 60)
        strokes.append(np.column_stack([np.interp(ticks, stroke[:, 2], c) for c in stroke.T]))
    starts = np.concatenate([np.arange(len(stroke)) == 0 for stroke in strokes])
    table, pixel = np.concatenate(strokes), np.ptp(signature.xy, axis=0).max() / 300
    return PenSignature(np.round(table[:, :2] / pixel), starts, table[:, 2], y_up=signature.y_up)


def touch(options):
    rows = []
    for name in (SVC[1], *DUTCH):
        tablet, screen = [], []
        for fold in range(FOLDS):
            matcher = load_matcher(load_release(options.folds / f"fold-{fold}/pen.tillsign").model)
            test = [w for w in corpus(name) if w.fold == fold and w.split != "first-half"]
            touched = [
                replace(
                    w,
                    genuine=[*w.genuine[: w.pool], *map(on_a_touch_screen, w.genuine[w.pool :])],
                    forged=list(map(on_a_touch_screen, w.forged)),
                )
                for w in test
            ]
            tablet += measure_gaps(matcher, test, Kind.PRESSURE, 0)
            screen += measure_gaps(matcher, touched, Kind.TIME, 0)
        rows.append([name, str(eer(tablet)), str(eer(screen))])
    print_table(["enrolled on the tablet; EER %", "queried on it", "on a touch screen"], rows)


def left_out(options):
    for known, unknown in ((SVC, DUTCH), (DUTCH, SVC)):
        writers, recipe, out = (
            corpus(*known),
            recipe_for(Network.PEN),
            options.out / f"without-{unknown[0]}",
        )
        if not (path := out / "pen.tillsign").exists():
            validation = hold_out(writers, recipe.validation_share, recipe.seed)[1]
            export_release(train(writers, recipe, out), validation).save(path)
        scored = summarise([measure(load_release(path), corpus(*unknown), baseline=PlainDtw())])
        for caption, table in report.tables([item.result for item in scored]).items():
            print(caption)
            print_table(*table)


PARTS = {
    "the recipe": lambda: None,
    "arithmetic mean": lambda: setattr(PenEncoder, "GEOMETRIC", False),
    "no place": lambda: setattr(PenEncoder, "PLACE", 0.0),
    "no order": lambda: setattr(PenEncoder, "ORDER", 0.0),
}


def with_part(part, seed, out):
    """Trained on SVC2004's folds 2 and 3, and judged on folds 0 and 1, as in development."""
    if not (path := out / f"{part}-{seed}" / "eers.json").exists():
        PARTS[part]()
        recipe = recipe_for(Network.PEN, steps=SHORT, seed=seed, validation_share=0)
        trained = train([w for w in corpus(*SVC) if w.fold > 1], recipe, path.parent)
        matcher, eers = load_matcher(trained.exported(gradient=False)), []
        for writers in by_corpus(w for w in corpus(*SVC, *DUTCH) if w.fold <= 1).values():
            rich, shape = (
                list(measure_gaps(matcher, writers, kind, 0))
                for kind in (richest_kind(writers), Kind.SHAPE)
            )
            eers.append([eer(rich).value, eer(rich, 1).value, eer(shape).value])
        path.write_bytes(msgspec.json.encode([*np.mean(eers[:2], axis=0).tolist(), *eers[2]]))
    return msgspec.json.decode(path.read_bytes())


def parts(options):
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as fresh:  # each part patches
        runs = [[fresh.submit(with_part, p, s, options.out) for s in range(SEEDS)] for p in PARTS]
        eers = 100 * np.array([[run.result() for run in seeds] for seeds in runs])
    rows = [[next(iter(PARTS)), *(f"{value:.1f}" for value in eers[0].mean(axis=0))]]
    for part, changes in list(zip(PARTS, eers - eers[0], strict=True))[1:]:
        errors = changes.std(axis=0, ddof=1) / SEEDS**0.5
        pairs = zip(changes.mean(axis=0), errors, strict=True)
        rows.append([part, *(f"{mean:+.1f} ± {error:.1f}" for mean, error in pairs)])
    columns = [f"{c}, {case}" for c in ("SVC", "SigComp") for case in ("5", "1", "shape")]
    print_table(["EER %, and paired changes", *columns], rows)


def main():
    tables = {"touch": touch, "left-out": left_out, "parts": parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/pen-accuracy"))
    parser.add_argument("--folds", type=Path, default=Path("runs/starter-pen-folds"))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("tables", nargs="*", default=list(tables))
    options = parser.parse_args()
    options.out = cache_folder(options.out)
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()
