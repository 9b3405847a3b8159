"""The image starter's recipe on unseen writers: python -m tests.benchmarks.image_accuracy [PART...]

`folds` also writes the starter's calibration.json. `ink` repeats it with other pens and with
two-level ink. `left-out` trains and calibrates without each corpus of scans in turn.
Finished work in --out is kept, so empty it after changing the recipe.
"""

import argparse
import pickle
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import msgspec
import numpy as np

from broker.support.console import print_table
from edge_agent import Kind, Modality
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.calibration import Policy
from edge_agent.release.spec import Network
from tests.helpers.pictures import in_other_ink, in_two_levels
from tests.helpers.support import CORPORA
from trainer.corpus.read import read_corpora
from trainer.corpus.writers import FOLDS, Split, by_corpus, hold_out, in_modality, with_cards
from trainer.evaluation.calibrate import STRANGERS, calibrate, calibration_gaps
from trainer.evaluation.metrics import per_writer_eer, pooled_eer, pooled_rate
from trainer.evaluation.trials import draw_trials, measure_gaps
from trainer.networks.description import recipe_for
from trainer.training.checkpoint import has_checkpoint, load_checkpoint
from trainer.training.train import train

GREY = "cedar", "sigcomp2011-dutch-scans", "utsig-part"
OTHERS = "bhsig260-bengali", "bhsig260-hindi", "svc2004-task1", "svc2004-task2", "sigcomp2011-dutch"
LEFT_OUT = "cedar", "sigcomp2011", "utsig", "bhsig260"
COUNTS = 12, 5, 3, 1


@cache
def everyone():
    read = read_corpora([CORPORA / f"{name}.zip" for name in GREY + OTHERS])
    return with_cards(in_modality(read.writers, Modality.IMAGE))


def run_of(name):
    """The writers and the recipe of `fold-N` or `without-CORPUS`."""
    sort, _, which = name.partition("-")
    if sort == "fold":
        writers = [writer for writer in everyone() if writer.fold != int(which)]
        return writers, recipe_for(Network.IMAGE, validation_share=0.0)
    return [w for w in everyone() if which not in w.corpus], recipe_for(Network.IMAGE)


def trained(out, name):
    if has_checkpoint(out / name):
        checkpoint = load_checkpoint(out / name)
        if checkpoint.run.step == checkpoint.run.recipe.steps:
            return checkpoint
    return train(*run_of(name), out / name)


def kept(path, measure):
    """Tables of gaps, which take longer than anything but training."""
    if not path.exists():
        tables = [replace(t, writer=(t.writer.corpus, t.writer.name), others=()) for t in measure()]
        path.write_bytes(pickle.dumps(tables))
    writers = {(writer.corpus, writer.name): writer for writer in everyone()}
    return [replace(t, writer=writers[t.writer]) for t in pickle.loads(path.read_bytes())]


def fold_gaps(out, fold, change=None):
    def measure():
        matcher = load_matcher(trained(out, f"fold-{fold}").exported(gradient=False))
        test = [writer for writer in everyone() if writer.fold == fold]
        if not change:
            return calibration_gaps(matcher, test)[Kind.IMAGE]
        each = partial(map, partial(change, rng=np.random.default_rng(fold)))
        test = [
            replace(writer, genuine=list(each(writer.genuine)), forged=list(each(writer.forged)))
            for writer in test
            if writer.corpus in GREY
        ]
        return measure_gaps(matcher, test, Kind.IMAGE, 0)

    return kept(out / f"fold-{fold}" / f"{change.__name__ if change else 'gaps'}.pickle", measure)


def of_corpus(tables, corpus):
    return [table for table in tables if table.writer.corpus == corpus]


def eer(trials, others="forged"):
    trials = [t for t in trials if len(getattr(t, others))]
    return pooled_eer([t.genuine for t in trials], [getattr(t, others) for t in trials])


def rates(trials, calibration_of, count):
    """Genuine accepted and rejected, forgeries accepted, and strangers accepted."""
    outcomes = []
    for t in trials:
        calibration = calibration_of(t.writer)
        card = t.writer.split is Split.CARD
        limits = calibration.cards if card else calibration.kinds[Kind.IMAGE]
        at = limits.curves(count).thresholds(Policy())
        sides = t.genuine <= at.accept, t.genuine > at.reject
        outcomes.append([*sides, t.forged <= at.accept, t.strangers <= at.accept])
    return [pooled_rate(column) for column in zip(*outcomes, strict=True)]


def folds(out):
    """Each fold is judged at the thresholds that the other three give."""
    tables = [table for fold in range(FOLDS) for table in fold_gaps(out, fold)]
    (out / "calibration.json").write_bytes(msgspec.json.encode(calibrate({Kind.IMAGE: tables})))
    others = [
        calibrate({Kind.IMAGE: [t for t in tables if t.writer.fold != fold]})
        for fold in range(FOLDS)
    ]
    rows = []
    for corpus in by_corpus(everyone()):
        for count in COUNTS:
            trials = draw_trials(own := of_corpus(tables, corpus), count)
            if 2 * len(trials) > len(own):
                forged = [t for t in trials if len(t.forged)]
                unchosen = [t for t in forged if t.writer.fold != 1]
                eers = eer(trials), f"{100 * eer(unchosen).value:.1f}"
                eers += f"{100 * per_writer_eer(forged):.1f}", eer(trials, "strangers")
                found = rates(trials, lambda writer: others[writer.fold], count)
                rows.append(list(map(str, (corpus, count, len(trials), *eers, *found))))
    header = ["corpus", "references", "writers", "EER", "without fold 1", "per writer", "strangers"]
    header += ["genuine accepted", "rejected", "forgeries accepted", "strangers accepted"]
    print_table(header, rows)


def ink(out):
    sorts = [
        [table for fold in range(FOLDS) for table in fold_gaps(out, fold, change)]
        for change in (None, in_other_ink, in_two_levels)
    ]
    rows = [
        [corpus, str(count), *(str(eer(draw_trials(of_corpus(t, corpus), count))) for t in sorts)]
        for corpus, count in zip((*GREY, GREY[0]), (12, 5, 12, 1), strict=True)
    ]
    print_table(["corpus", "references", "as scanned", "other ink", "two levels"], rows)


def left_out(out):
    rows = []
    for which in LEFT_OUT:
        name = f"without-{which}"
        (writers, recipe), checkpoint = run_of(name), trained(out, name)
        validation = hold_out(writers, recipe.validation_share, recipe.seed)[1]
        test = [w for w in everyone() if which in w.corpus and w.split is Split.RANDOM]
        matcher = load_matcher(checkpoint.exported(gradient=False))
        measure = partial(measure_gaps, matcher, kind=Kind.IMAGE, most_strangers=STRANGERS)
        known = kept(out / name / "validation.pickle", partial(measure, validation))
        tables = kept(out / name / "gaps.pickle", partial(measure, test))
        calibration = calibrate({Kind.IMAGE: known})
        for corpus in by_corpus(test):
            own = of_corpus(tables, corpus)
            drawn = {count: draw_trials(own, count) for count in range(1, MAX_REFERENCES + 1)}
            found = {
                count: rates(trials, lambda _, calibration=calibration: calibration, count)
                for count, trials in drawn.items()
                if 2 * len(trials) > len(own)
            }
            worst = max(found, key=lambda count: found[count][2].value)
            for count in sorted({max(found), 5, 1, worst}, reverse=True):
                label = f"{count}, the worst" if count == worst else str(count)
                rows.append([corpus, label, *map(str, (eer(drawn[count]), *found[count]))])
    header = ["left out", "references", "EER", "genuine accepted", "rejected"]
    print_table([*header, "forgeries accepted", "strangers accepted"], rows)


def main():
    parts = {"folds": folds, "ink": ink, "left-out": left_out}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--out", type=Path, default=Path("runs/starter-image-folds"))
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options.out)


if __name__ == "__main__":
    main()
