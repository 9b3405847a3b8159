"""Pace, repeated tries and drift: python -m tests.benchmarks.guards FOLDS

FOLDS is the output of `make starter-pen`'s cross-validation, so that every writer is unseen.
"""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np

from broker.support.console import print_table
from edge_agent import EnrolmentError, NotEnrolledError, Verifier, decode_signature
from edge_agent.augment.terminal import sampled
from edge_agent.guards.pace import too_even
from edge_agent.guards.simplicity import warnings_for
from tests.benchmarks.federation import corpus
from tests.benchmarks.pictures import cedar
from tests.helpers.replays import plotted
from tests.helpers.terminals import evenly_spaced, terminal
from trainer.evaluation.metrics import pooled_rate

PAYMENTS = 5
TRIES = 5


def made_up(signature):
    """The ink with no time, its points spaced as by a hand that slows in every bend."""
    ink = evenly_spaced(signature)
    steps = np.gradient(ink.xy @ [1, 1j])
    bends = np.convolve(np.abs(np.angle(steps * np.roll(steps, 1).conj())), np.ones(3) / 3, "same")
    ticks = (bends + 0.01) ** (1 / 3)
    return sampled(ink, ticks.cumsum() * len(signature.xy) / ticks.sum())


COPIES = {
    "a stolen capture": lambda signature: signature,
    "its ink, plotted": plotted,
    "its points, with no time": terminal,
    "its ink, with no time": evenly_spaced,
    "its ink, with a made-up rhythm": made_up,
}


def paces(name, writers):
    even = [too_even(s, lambda w=w: w.genuine[:5]) for w in writers for s in w.genuine[5:]]
    print(f"{name}: {sum(even)} of {len(even)} genuine taken for a machine's")
    terminals = [list(map(terminal, writer.genuine)) for writer in writers]
    even = [too_even(s, lambda own=own: own[:5]) for own in terminals for s in own[5:]]
    print(f"{name}: {sum(even)} of the same on a terminal")
    simple = [bool(warnings_for(writer.genuine[:5])) for writer in writers]
    print(f"{name}: {sum(simple)} of {len(simple)} too simple")


def outcomes(till, writer, clock):
    """For one writer, whether each query or payment was accepted, by condition."""
    found, rng = defaultdict(list), np.random.default_rng(writer.number)

    def start():
        with suppress(NotEnrolledError):
            till.erase("c")  # a replacement would remember earlier tries, and reject them as copies
        till.enrol("c", writer.genuine[:5])

    def scores(stage):
        for who, queries in (("genuine", writer.genuine[15:]), ("forged", writer.forged[10:])):
            found[f"{who}, {stage}"] = [till.score("c", q).decision == "accept" for q in queries]

    for _ in range(PAYMENTS):
        start()
        tries = [writer.forged[at] for at in rng.permutation(len(writer.forged))[:TRIES]]
        found["forged, one try"] += [till.score("c", q).decision == "accept" for q in tries]
        found[f"forged, {TRIES} tries, no guard"].append(any(found["forged, one try"][-TRIES:]))
        found["forged, per payment"].append(
            any(till.verify("c", q).decision == "accept" for q in tries)
        )
    start()
    scores("as enrolled")
    for how, copy in COPIES.items():
        queries = list(map(copy, writer.genuine[5:10]))
        found[f"{how}, no guard"] = [till.score("c", q).decision == "accept" for q in queries]
        found[how] = [till.examine("c", q).matched.decision == "accept" for q in queries]
    for stage, visits in (
        ("5 visits", writer.genuine[10:15]),
        ("10 forger's visits", writer.forged[:10]),
    ):
        start()
        for query in visits:
            clock.return_value += 86400
            verdict = till.verify("c", query)
            # The worst case: the customer's own payments clear the forger's failed tries.
            till.feedback("c", verdict.id, genuine=True)
        found[f"templates that learned, {stage}"] = [
            till.store.customers.find("c").record.learned > 0
        ]
        scores(f"after {stage}")
    return found


def main():
    svc = corpus("svc2004-task1", "svc2004-task2")
    rates = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch("time.time", return_value=time.time()) as clock,
    ):
        for fold in range(4):
            with Verifier(home, Path(sys.argv[1], f"fold-{fold}/pen.tillsign"), "cpu") as till:
                for writer in (writer for writer in svc if writer.fold == fold):
                    with suppress(EnrolmentError):
                        for name, accepted in outcomes(till, writer, clock).items():
                            rates[name].append(np.array(accepted))
    rows = [[name, str(pooled_rate(parts)), str(len(parts))] for name, parts in rates.items()]
    print_table(["SVC2004, 5 references", "accepted, %", "writers"], rows)
    paces("SVC2004", svc)
    paces("SigComp2011", corpus("sigcomp2011-dutch"))
    scans = [list(map(decode_signature, cedar(n, "original", range(1, 6)))) for n in range(1, 56)]
    print(f"CEDAR: {sum(bool(warnings_for(g)) for g in scans)} of {len(scans)} too simple")


if __name__ == "__main__":
    main()
