"""Copies that pass the replay guard: python -m tests.benchmarks.replays [CORPUS...]

The guard's limits were set on the writers of folds 0 and 1; this measures folds 2 and 3. Each
writer enrols five references, and the till holds traces of all their other signatures too.
"""

import sys
import tempfile
from collections import Counter, defaultdict

import numpy as np

from broker.support.console import print_table
from edge_agent import CaptureError, EnrolmentError, Verifier
from edge_agent.guards.replay import trace_of
from edge_agent.signatures.kinds import Modality
from tests.benchmarks.federation import corpus
from tests.helpers.replays import DRAWN, PEN, PICTURE, drawn, on_a_terminal, resampled

CORPORA = ("svc2004-task1", "svc2004-task2", "sigcomp2011-dutch", "cedar")
COPIES = 3


def mistakes(signatures, others=()):
    """Each genuine signature meets the traces of all the writer's others."""
    traces = list(map(trace_of, signatures))
    data = list(others) or [trace.data for trace in traces]
    wrong = sum(trace.repeats(data[:at] + data[at + 1 :]) for at, trace in enumerate(traces))
    return Counter({"tried": len(traces), "mistaken": wrong})


def pays(till, references, copy):
    """At a first try, with no other payments before it."""
    customer = f"c-{id(copy)}"
    for some in references:
        till.enrol(customer, some, add=True)
    accepted = till.verify(customer, copy).decision == "accept"
    till.erase(customer)
    return accepted


def measure(till, genuine, rng, copies, honest):
    pen = genuine[0].kind.modality is Modality.PEN
    history = [trace_of(signature).data for signature in genuine]
    honest["as recorded"] += mistakes(genuine)
    references = [genuine[:5]]
    if pen:
        coarse = [on_a_terminal(resampled(signature, rng, 60)) for signature in genuine]
        honest["at 60 Hz, on 400 pixels"] += mistakes(coarse)
        pictures = [drawn(signature, rng) for signature in genuine[5:10]]
        honest["drawn, against pen traces"] += mistakes(pictures, history[5:] + history[:5])
        references.append(pictures)
    for name, disguise in (PEN | DRAWN if pen else PICTURE).items():
        for original in genuine[:COPIES]:
            try:
                copy = disguise(original, rng)
                missed = not trace_of(copy).repeats(history)
                accepted = missed and pays(till, references, copy)
            except (CaptureError, EnrolmentError):
                copies[name]["refused"] += 1
            else:
                copies[name].update(tried=1, missed=missed, accepted=accepted)


def main():
    for name in sys.argv[1:] or CORPORA:
        copies, honest = defaultdict(Counter), defaultdict(Counter)
        with tempfile.TemporaryDirectory() as home, Verifier(home, device="cpu") as till:
            for writer in corpus(name):
                if writer.fold >= 2:
                    rng = np.random.default_rng(writer.number)
                    measure(till, writer.genuine, rng, copies, honest)
        copies["all"] = sum(copies.values(), Counter())
        columns = ["tried", "missed", "accepted", "refused"]
        rows = [[how, *(str(found[key]) for key in columns)] for how, found in copies.items()]
        print_table([name, *columns], rows)
        for how, found in honest.items():
            print(f"Genuine, {how}: {found['mistaken']} of {found['tried']} taken for copies")


if __name__ == "__main__":
    main()
