"""Strangers at enrolment: python -m tests.benchmarks.enrolment [--model FILE] [ROW...]

The limits were set on the writers of folds 0 and 1. This measures those of folds 2 and 3.
Tries are screened on a table of gaps. Each that gets by is enrolled at a till, where the
stranger then pays with another of their signatures.
"""

import argparse
import re
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from edge_agent import EnrolmentError, Verifier
from edge_agent.guards.references import check_same_writer, outsiders
from edge_agent.guards.replay import trace_of
from edge_agent.matchers.elastic import distance, spread
from edge_agent.signatures.kinds import Modality, shared_kind
from tests.helpers.support import CORPORA
from trainer.corpus.read import read_corpora
from trainer.corpus.writers import in_modality

FOLDS = (2, 3)
MOST_WRITERS = 64
EACH = 14  # signatures of a writer
TRIES = 2000
HONEST_TRIES = 500
ADDITIONS = 150
CASES = {
    "2": [(1, 1)],
    "3": [(2, 1)],
    "4": [(3, 1)],
    "5": [(4, 1)],
    "two in 5": [(3, 2), (3, 1, 1)],
    "6 to 12": [(5, 1), (8, 1), (11, 1)],
}
"""How many references the customer gives, and then each stranger."""
CUSTOMERS = map(str, count())


def terminal(signature):
    xy = np.round(signature.xy * 400 / np.ptp(signature.xy[:, 0]))
    kept = signature.starts | np.diff(xy, axis=0, prepend=0).any(axis=1)
    return replace(signature, xy=xy[kept], starts=signature.starts[kept], time=None, pressure=None)


def recorded(signature):
    return signature


ROWS = {
    "svc-pressure": ("svc2004-task2", recorded),
    "sigcomp-pressure": ("sigcomp2011-dutch", recorded),
    "svc-time": ("svc2004-task1", recorded),
    "svc-terminal": ("svc2004-task1", terminal),
    "sigcomp-terminal": ("sigcomp2011-dutch", terminal),
    "cedar": ("cedar", recorded),
    "bhsig-hindi": ("bhsig260-hindi", recorded),
    "sigcomp-scans": ("sigcomp2011-dutch-scans", recorded),
    "utsig": ("utsig-part", recorded),
}


def measured_writers(corpus):
    writers = read_corpora([CORPORA / f"{corpus}.zip"], MOST_WRITERS).writers
    return [writer for writer in writers if writer.fold in FOLDS]


class Tries:
    """A reference is a position in `signatures`."""

    def __init__(self, till, writers, capture):
        self.till, self.rng = till, np.random.default_rng(0)
        self.signatures, self.own, self.pools = [], [], [writer.pool for writer in writers]
        for writer in writers:
            start = len(self.signatures)
            self.signatures += map(capture, writer.genuine[:EACH])
            self.own.append(range(start, len(self.signatures)))
        kind = shared_kind(signature.kind for signature in self.signatures)
        loaded = till.models.get(kind.modality)
        calibration = loaded.release.manifest.calibration
        kind = calibration.usable(kind)
        self.limits = calibration.kinds[kind]
        self.gaps = loaded.matcher.mutual_gaps(loaded.matcher.embed(self.signatures, kind))
        self.copies = (self.gaps < self.limits.copy_gap) & (self.gaps > 0)
        for own in self.own:
            traces = {at: trace_of(self.signatures[at]) for at in own}
            for i, trace in traces.items():
                for j in own:
                    self.copies[i, j] |= i != j and trace.repeats([traces[j].data])

    def draw(self, shares):
        """Each writer's references, from one sitting where that has enough."""
        able = [at for at, own in enumerate(self.own) if len(own) >= max(shares)]
        writers = self.rng.choice(able, len(shares), replace=False)
        return writers, [
            self.rng.choice(self.own[w][: self.pools[w] if n <= self.pools[w] else EACH], n, False)
            for w, n in zip(writers, shares, strict=True)
        ]

    def culprits(self, chosen):
        gaps = self.gaps[np.ix_(chosen, chosen)]

        def distances(group, others):
            return distance(gaps[group][:, others], spread(gaps[group][:, group]))

        return outsiders(len(gaps), distances, self.limits)

    def honest(self, shares):
        _, (chosen,) = self.draw([sum(shares)])
        copied = self.copies[np.ix_(chosen, chosen)].any()
        return {"refused": bool(copied or self.culprits(chosen)), "copied": bool(copied)}

    def mixed(self, shares):
        writers, parts = self.draw(shares)
        chosen = self.rng.permutation(np.concatenate(parts))
        if culprits := self.culprits(chosen):
            guilty = set(chosen) - set(parts[0] if len(chosen) > 2 else [])
            return {"caught": 1, "named": set(chosen[culprits]) == guilty}
        customer = next(CUSTOMERS)
        with suppress(EnrolmentError):
            self.till.enrol(customer, [self.signatures[at] for at in chosen])
            later = [self.rng.choice(np.setdiff1d(self.own[w], chosen)) for w in writers[1:]]
            verdicts = [self.till.verify(customer, self.signatures[at]) for at in later]
            return {"accepted": any(verdict.decision == "accept" for verdict in verdicts)}
        return {}


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def enrolments(till, row):
    corpus, capture = ROWS[row]
    tries, cells, total = Tries(till, measured_writers(corpus), capture), [], Counter()
    for mixes in CASES.values():
        found = Counter()
        for number in range(TRIES):
            found.update(tries.mixed(mixes[number % len(mixes)]))
        for number in range(HONEST_TRIES):
            found.update(tries.honest(mixes[number % len(mixes)]))
        cells.append(
            f"{100 * found['accepted'] / TRIES:.2f} / {100 * found['refused'] / HONEST_TRIES:.1f}"
        )
        total += found
    named, copied = total["named"] / total["caught"], total["copied"] / (HONEST_TRIES * len(CASES))
    print_row(row, str(len(tries.own)), *cells, f"{100 * named:.1f}", f"{100 * copied:.1f}")


def signing(signature):
    """SigComp2011's scan and pen file of one signing have the same two numbers."""
    return re.findall(r"\d+", signature.name)[-2:]


def additions(till):
    """Pen captures and scans, never of the same signing."""
    loaded, rng = till.models.get(Modality.IMAGE), np.random.default_rng(0)
    scans = {writer.number: writer.genuine for writer in measured_writers(ROWS["sigcomp-scans"][0])}
    drawn = in_modality(measured_writers("sigcomp2011-dutch"), Modality.IMAGE)  # once, for speed
    pens = {writer.number: writer.genuine for writer in drawn}
    numbers = sorted(scans.keys() & pens.keys())

    def passes(penned, scanned, pen_count, scan_count):
        pictures = rng.choice(scans[scanned], scan_count, replace=False).tolist()
        anew = [pen for pen in pens[penned] if signing(pen) not in map(signing, pictures)]
        with suppress(EnrolmentError):
            chosen = rng.choice(anew, pen_count, replace=False).tolist()
            check_same_writer(chosen, pictures, loaded.matcher, loaded.release.manifest.calibration)
            return True
        return False

    print_row(f"pens, scans ({len(numbers)} writers)", "strangers let in", "honest refused")
    for counts in ((1, 1), (1, 5), (5, 1), (5, 5)):
        pairs = [rng.choice(numbers, 2, replace=False) for _ in range(3 * ADDITIONS)]
        let_in = sum(passes(*pair, *counts) for pair in pairs)
        refused = sum(not passes(own, own, *counts) for own, _ in pairs[:ADDITIONS])
        print_row(str(counts), f"{let_in} of {len(pairs)}", f"{refused} of {ADDITIONS}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", default=[*ROWS, "additions"])
    parser.add_argument("--model", help="a release to use in the starter's place")
    arguments = parser.parse_args()
    print(
        f"Strangers accepted, in % of {TRIES} / honest enrolments refused, in % of {HONEST_TRIES}"
    )
    print_row("", "writers", *CASES, "right culprits", "honest taken for copies")
    with tempfile.TemporaryDirectory() as home, Verifier(home, arguments.model, "cpu") as till:
        for row in arguments.rows:
            additions(till) if row == "additions" else enrolments(till, row)


if __name__ == "__main__":
    main()
