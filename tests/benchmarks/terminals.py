"""Terminals at other rates, and beside other pads: python -m tests.benchmarks.terminals FOLDS

FOLDS is the output of `make starter-pen`'s cross-validation, so that every writer is unseen.
"""

import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from broker.support.console import print_table
from edge_agent import CaptureError, EnrolmentError, Kind, Verifier
from edge_agent.augment.terminal import at_rate, on_terminal
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release
from tests.benchmarks.federation import corpus
from tests.benchmarks.pen_accuracy import DUTCH, SVC, eer
from tests.helpers.terminals import evenly_spaced, simplified, terminal
from trainer.corpus.writers import FOLDS
from trainer.evaluation.metrics import equal_error
from trainer.evaluation.trials import measure_gaps

RATES = {"half the rate": 0.5, "the corpus's rate": 1, "three times": 3}


def own_rate(signature):
    return 1000 / np.median(np.diff(signature.time))


PADS = {
    "tablet": lambda s: s,
    "terminal": terminal,
    "terminal with --rate": lambda s: replace(terminal(s), rate=own_rate(s)),
    "terminal at half the rate": lambda s: terminal(s, 0.5),
    "60 Hz, 3 pixels apart": lambda s: on_terminal(at_rate(s, 60 / own_rate(s)), least=3),
}
PAIRS = [
    ("terminal", "terminal"),
    ("60 Hz, 3 pixels apart", "60 Hz, 3 pixels apart"),
    ("tablet", "terminal"),
    ("tablet", "terminal with --rate"),
    ("terminal", "tablet"),
    ("terminal", "terminal at half the rate"),
]


def tested(name, fold):
    return [w for w in corpus(name) if w.fold == fold and w.split != "first-half"]


def rates(models):
    """By the usual protocol, with references and queries from one terminal."""
    rows = {label: [label] for label in RATES}
    for name in (*SVC, *DUTCH):
        for label, factor in RATES.items():
            gaps = []
            for fold, model in enumerate(models):
                writers = [
                    replace(
                        w,
                        genuine=[terminal(s, factor) for s in w.genuine],
                        forged=[terminal(s, factor) for s in w.forged],
                    )
                    for w in tested(name, fold)
                ]
                matcher = load_matcher(load_release(model).model)
                gaps += measure_gaps(matcher, writers, Kind.RHYTHM, 0)
            rows[label].append(f"{100 * eer(gaps).value:.1f}")
    print_table(["EER, %", *SVC, *DUTCH], list(rows.values()))


def verdicts(till, writer, enrolled, paying):
    till.enrol("c", list(map(PADS[enrolled], writer.genuine[:5])), replace=True)
    queries = writer.genuine[writer.pool :], writer.forged
    return [till.score_many([("c", PADS[paying](s)) for s in group]) for group in queries]


def pads(models):
    """Through a till, with each writer's first five signatures as references."""
    found = defaultdict(list)
    for fold, model in enumerate(models):
        with tempfile.TemporaryDirectory() as home, Verifier(home, model, "cpu") as till:
            for name in (*SVC, *DUTCH):
                for writer in tested(name, fold):
                    for pair in PAIRS:
                        with suppress(EnrolmentError, CaptureError):
                            found[pair, writer.population].append(verdicts(till, writer, *pair))
    populations = list(dict.fromkeys(population for _, population in found))
    rows = [[*pair, *(cell(found[pair, p]) for p in populations)] for pair in PAIRS]
    print("EER / genuine accepted / forgeries accepted, % (writers)")
    print_table(["enrolled on", "pays on", *populations], rows)


def cell(by_writer):
    groups = [
        [verdict for own in group for verdict in own] for group in zip(*by_writer, strict=True)
    ]
    error = equal_error(*(np.array([-v.score for v in group]) for group in groups))[0]
    accepted = [np.mean([v.decision == "accept" for v in group]) for group in groups]
    return " / ".join(f"{100 * rate:.1f}" for rate in (error, *accepted)) + f" ({len(by_writer)})"


def recognised():
    signatures = [w.genuine[at] for w in corpus(*SVC, *DUTCH) for at in (0, -1)]
    changes = {label: lambda s, f=factor: terminal(s, f) for label, factor in RATES.items()} | {
        "60 Hz, 3 pixels apart": PADS["60 Hz, 3 pixels apart"],
        "evenly spaced": lambda s: on_terminal(evenly_spaced(s)),
        "simplified": lambda s: simplified(terminal(s)),
    }
    rows = [
        [label, str(sum(change(s).kind is Kind.RHYTHM for s in signatures))]
        for label, change in changes.items()
    ]
    print_table([f"of {len(signatures)} genuine", "have rhythm"], rows)


if __name__ == "__main__":
    folds = [Path(sys.argv[1], f"fold-{fold}/pen.tillsign") for fold in range(FOLDS)]
    recognised()
    rates(folds)
    pads(folds)
