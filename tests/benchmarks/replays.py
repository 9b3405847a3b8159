"""Copies that pass the replay guard: python -m tests.benchmarks.replays [CORPUS...] [--folds N...]

The guard's limits were set on the writers of folds 0 and 1; by default this measures folds 2 and 3.
Each writer enrols five references, and the till holds traces of all their other signatures too.
"""

import argparse
import re
import tempfile
import zipfile
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import product

import cv2
import numpy as np

from broker.support.console import print_table
from edge_agent import CaptureError, EnrolmentError, NotEnrolledError, Verifier, decode_signature
from edge_agent.features.usable import usable
from edge_agent.guards.replay import trace_of
from edge_agent.signatures.kinds import Modality
from edge_agent.store.traces import Seen
from tests.benchmarks.federation import corpus
from tests.helpers.replays import DRAWN, PEN, PICTURE, drawn, on_a_terminal, resampled
from tests.helpers.support import CORPORA

PENS = ("svc2004-task1", "svc2004-task2", "sigcomp2011-dutch")
SCANS = ("cedar", "utsig-part", "sigcomp2011-dutch-scans", "bhsig260-bengali", "bhsig260-hindi")
GENUINE = re.compile(r"(?:original_|(?=\d+/genuine/.)|-S-(?=\d+-G-))(\d+)")
COPIES = 2


def writers(name, folds, every):
    """Each one's number and genuine signatures. A scan is read as a whole page, to be disguised."""
    if name in PENS:
        yield from [(w.number, w.genuine) for w in corpus(name) if w.fold in folds][::every]
        return
    with zipfile.ZipFile(CORPORA / f"{name}.zip") as archive:
        files = defaultdict(list)
        for file in sorted(archive.namelist(), key=lambda file: (len(file), file)):
            if found := GENUINE.search(file):
                files[int(found[1])].append(file)
        for number in [number for number in sorted(files) if number % 4 in folds][::every]:
            yield number, distinct([decode_signature(archive.read(file)) for file in files[number]])


def distinct(scans):
    """Some corpora hold one signature twice. Pixels tell that, with no help from the guard."""
    masks = [scan.ink.mask().astype(np.float32) for scan in scans]
    small = [cv2.resize(mask, (300, 100), interpolation=cv2.INTER_AREA) for mask in masks]
    alike = np.corrcoef([cv2.GaussianBlur(mask, (0, 0), 1.5).ravel() for mask in small])
    return [scan for at, scan in enumerate(scans) if (alike[at, :at] < 0.9).all()]


def traces_of(signatures):
    return [trace_of(usable(signature)) for signature in signatures]


def mistakes(traces, history):
    """Each genuine signature meets the writer's whole history, but for its own place in it."""
    wrong = sum(t.repeats(history[:at] + history[at + 1 :]) for at, t in enumerate(traces))
    return Counter(tried=len(traces), mistaken=wrong)


def start(till, references, history):
    """A customer with no failed tries, who has paid with every signature but the references."""
    with suppress(NotEnrolledError):
        till.erase("c")
    for some in references:
        till.enrol("c", some, add=some is not references[0])
    with till.store.database.transaction():
        for data in history[5:]:
            till.store.traces.add(till.store.customers.find_all("c")[0], Seen.ACCEPTED, data)


def measure(till, genuine, rng, copies, honest):
    traces, references, disguises = traces_of(genuine), [genuine[:5]], PICTURE
    history = [trace.data for trace in traces]
    honest["as recorded"] += mistakes(traces, history)
    if genuine[0].kind.modality is Modality.PEN:
        coarse = traces_of(on_a_terminal(resampled(signature, rng, 60)) for signature in genuine)
        honest["at 60 Hz, on 400 pixels"] += mistakes(coarse, [trace.data for trace in coarse])
        pictures = [drawn(signature, rng) for signature in genuine[5:10]]
        honest["drawn"] += mistakes(traces_of(pictures), history[5:] + history[:5])
        references, disguises = [genuine[:5], pictures], PEN | DRAWN
    try:
        start(till, references, history)
    except EnrolmentError:
        references, disguises = references[:1], PEN  # the pictures alone may be at fault
        start(till, references, history)
    for (name, disguise), original in product(disguises.items(), genuine[:COPIES]):
        try:
            copy = disguise(original, rng)
            missed = not till.examine("c", copy).trace.repeats(history)
        except CaptureError:
            copies[name]["refused"] += 1
            continue
        accepted = missed and till.verify("c", copy).decision == "accept"
        copies[name].update(tried=1, missed=int(missed), accepted=int(accepted))
        if missed:
            start(till, references, history)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("corpora", nargs="*", default=PENS + SCANS)
    parser.add_argument("--folds", type=int, nargs="+", default=(2, 3))
    parser.add_argument("--every", type=int, default=1, help="measure one writer in this many")
    arguments = parser.parse_args()
    for name in arguments.corpora:
        copies, honest = defaultdict(Counter), defaultdict(Counter)
        with tempfile.TemporaryDirectory() as home, Verifier(home, device="cpu") as till:
            for number, genuine in writers(name, arguments.folds, arguments.every):
                try:
                    measure(till, genuine, np.random.default_rng(number), copies, honest)
                except (CaptureError, EnrolmentError) as error:
                    print(f"Writer {number} did not enrol: {error}")
        copies["all"] = sum(copies.values(), Counter())
        columns = ["tried", "missed", "accepted", "refused"]
        rows = [[how, *(str(found[key]) for key in columns)] for how, found in copies.items()]
        print_table([name, *columns], rows)
        for how, found in honest.items():
            print(f"Genuine, {how}: {found['mistaken']} of {found['tried']} taken for copies")


if __name__ == "__main__":
    main()
