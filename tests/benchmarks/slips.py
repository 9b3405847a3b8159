"""Stray touches, turns and misread captures: python -m tests.benchmarks.slips [--folds 0 1]

The limits were set on folds 0 and 1. The starters have seen these writers, so compare each rate
with the clean one beside it, not with the accuracy tables.
"""

import argparse
from collections import defaultdict
from functools import cache, partial
from unittest import mock

import numpy as np

from broker.support.console import print_table
from edge_agent import CaptureError, Kind
from edge_agent.features.sketch import like_references, sketch_of
from edge_agent.features.turning import turned
from edge_agent.features.usable import usable, usable_references
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.image import ImageSignature
from tests.helpers.slips import MISREADINGS, SLIPS, at_30_hertz, simplified, tap, terminal
from tests.helpers.support import CORPORA
from trainer.corpus.read import read_corpora

PEN = "svc2004-task1", "svc2004-task2", "sigcomp2011-dutch"
SCANS = "cedar", "utsig-part"
SCAN_WRITERS = 32
REFERENCES = 5
QUERIES = {"genuine": 5, "forged": 3, "strangers": 1}
PADS = {
    "as recorded": lambda signature: signature,
    "terminal": terminal,
    "30 Hz": at_30_hertz,
    "100 pixels": partial(terminal, pixels=100),
    "simplified": partial(simplified, tolerance=0.004),
    "corners only": partial(simplified, tolerance=0.02),
}


def turn(signature, _, quarters):
    """A scan is turned whole, before its ink is found."""
    if isinstance(signature, ImageSignature):
        return ImageSignature(np.ascontiguousarray(np.rot90(signature.picture, -quarters)))
    return turned(signature, quarters)


TURNS = {f"turned by {90 * way}°": partial(turn, quarters=way) for way in (1, 2, 3)}
TURNED_REFERENCES = {
    "one reference sideways": (1, partial(turn, quarters=1)),
    "all references sideways": (REFERENCES, partial(turn, quarters=3)),
    "all references upside down": (REFERENCES, partial(turn, quarters=2)),
}
TAPPED_REFERENCES = {
    "a tap on one reference": (1, partial(tap, far=False)),
    "a far tap in every reference": (REFERENCES, tap),
}


def untouched(name, folds):
    with mock.patch("trainer.corpus.read.usable", lambda signature: signature):
        corpus = read_corpora([CORPORA / f"{name}.zip"], SCAN_WRITERS if name in SCANS else None)
    return [writer for writer in corpus.writers if writer.fold in folds]


@cache
def starter(modality):
    release = load_release(starter_path(modality))
    return release.manifest, load_matcher(release.model)


class Judge:
    """A customer's template. Most slips are undone exactly, so a match is made only once."""

    def __init__(self, references, tidy=True):
        self.kind, self.tidy, self.seen = references[0].kind, tidy, {}
        manifest, self.matcher = starter(self.kind.modality)
        curves = manifest.calibration.kinds[self.kind].curves(REFERENCES)
        self.threshold = curves.thresholds(manifest.policy).accept
        references = usable_references(references) if tidy else references
        self.template = self.matcher.template(references, self.kind)

    def accepts(self, query):
        try:
            query = like_references(self.template.sketch, usable(query)) if self.tidy else query
        except CaptureError:
            return False
        key = query.fingerprint
        if self.kind is not Kind.IMAGE:
            key = (
                query.upright.tobytes(),
                query.starts.tobytes(),
                query.has_time and query.time.tobytes(),
            )
        if key not in self.seen:
            self.seen[key] = self.matcher.compare(self.template, query, self.kind).distance
        return self.seen[key] <= self.threshold


def outcomes(writers, pad):
    """By condition and by who signed, whether each query was accepted."""
    found, rng = defaultdict(lambda: defaultdict(list)), np.random.default_rng(0)
    pen = writers[0].genuine[0].kind is not Kind.IMAGE
    for at, writer in enumerate(writers):
        references = list(map(pad, writer.genuine[:REFERENCES]))
        pools = writer.genuine, writer.forged, writers[at - 1].genuine
        queries = [
            (who, pad(query))
            for (who, count), pool in zip(QUERIES.items(), pools, strict=True)
            for query in pool[-count:]
        ]
        judge = Judge(references)
        trials = {"clean, not tidied": (Judge(references, False), None), "clean": (judge, None)}
        trials |= {name: (judge, slip) for name, slip in (TURNS | (SLIPS if pen else {})).items()}
        for name, (count, slip) in (TURNED_REFERENCES | (TAPPED_REFERENCES if pen else {})).items():
            changed = [slip(s, rng) for s in references[:count]] + references[count:]
            trials[name] = Judge(changed), None
        for name, (judge, slip) in trials.items():
            for who, query in queries:
                found[name][who].append(judge.accepts(slip(query, rng) if slip else query))
    return found


def print_rates(columns):
    def cell(parts, name):
        rates = [[x for part in parts for x in part.get(name, {}).get(who, [])] for who in QUERIES]
        return " / ".join(f"{100 * np.mean(rate):.1f}" for rate in rates) if rates[0] else ""

    names = next(iter(columns.values()))[0]
    rows = [[name, *(cell(parts, name) for parts in columns.values())] for name in names]
    print_table([f"Accepted, %: {' / '.join(QUERIES)}", *columns], rows)
    print(
        "Queries:",
        {
            c: [sum(len(p["clean"][who]) for p in ps) for who in QUERIES]
            for c, ps in columns.items()
        },
    )


def refused(signature):
    try:
        usable(signature)
    except CaptureError as error:
        return str(error)
    return ""


def alterations(writers, pad):
    """Of clean captures: how many there are, are changed in any way, and are taken for noise."""
    total = altered = noise = 0
    for writer in writers:
        captures = list(map(pad, writer.genuine + writer.forged))
        causes = list(map(refused, captures))
        total, noise = total + len(causes), noise + sum("no hand" in cause for cause in causes)
        captures = [s for s, cause in zip(captures, causes, strict=True) if not cause]
        if captures:
            captures = [s.trimmed() if s.kind is Kind.IMAGE else s for s in captures]
            references = usable_references(captures[:REFERENCES])
            sketch = sketch_of(references)
            tidied = references + [
                like_references(sketch, usable(s)) for s in captures[REFERENCES:]
            ]
            altered += sum(
                a.fingerprint != b.fingerprint for a, b in zip(captures, tidied, strict=True)
            )
    return [str(total), str(altered), str(noise)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, nargs="+", default=[2, 3])
    folds, as_is = parser.parse_args().folds, PADS["as recorded"]
    heading = ["Clean captures", "all", "altered", "taken for noise"]

    pens = [untouched(name, folds) for name in PEN]
    pads = "as recorded", "terminal"
    print_rates({pad: [outcomes(writers, PADS[pad]) for writers in pens] for pad in pads})
    writers, rng = [writer for corpus in pens for writer in corpus], np.random.default_rng(0)
    print_table(heading, [[name, *alterations(writers, pad)] for name, pad in PADS.items()])
    sample = [signature for writer in writers for signature in writer.genuine[:2]]
    rows = [
        [name, str(sum(bool(refused(misread(s, rng))) for s in sample))]
        for name, misread in MISREADINGS.items()
    ]
    print_table(["Misread", f"refused, of {len(sample)}"], rows)

    scans = {name: untouched(name, folds) for name in SCANS}
    print_rates({name: [outcomes(writers, as_is)] for name, writers in scans.items()})
    print_table(heading, [[name, *alterations(writers, as_is)] for name, writers in scans.items()])


if __name__ == "__main__":
    main()
