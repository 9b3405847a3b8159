"""The finder on paperwork that it has not seen: python -m tests.benchmarks.documents [TABLE...]

The tables are `forms`, `letters` and `crops`, on the writers and the letters of fold 0. A TABLE
that ends in `.tillsign` is an image release to use in the starter's place.
"""

import csv
import io
import sys
import tempfile
import zipfile
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import cycle, islice

import cv2
import numpy as np

from broker.support.console import print_table
from edge_agent import CaptureError, EnrolmentError, ImageSignature, Verifier, decode_signature
from edge_agent.release.file import load_release
from edge_agent.release.finder import starter_finder
from edge_agent.signatures.boxes import Box
from edge_agent.signatures.cleaning import bare_ink, whiten
from edge_agent.signatures.search import findings_of
from tests.helpers import paperwork
from tests.helpers.support import CORPORA
from trainer.corpus.layouts import places_of
from trainer.corpus.writers import FOLDS
from trainer.paperwork.supplies import read_scans

FOLD = 0
SCANS = "cedar", "sigcomp2011-dutch-scans", "utsig-part"
REFERENCES, QUERIES = 5, 4
WRITERS_A_FORM = 5
CHEQUE_WIDTH = 1600  # 200 dpi


@cache
def scans_of(corpus):
    """For each writer of the fold, some genuine and some forged scans, as grey pixels."""
    writers = {}
    with zipfile.ZipFile(CORPORA / f"{corpus}.zip") as archive:
        for name, place in places_of(sorted(archive.namelist())).items():
            if int(place.writer) % FOLDS == FOLD:
                forged = place.role == "forged"
                some = writers.setdefault(place.writer, ([], []))[forged]
                if len(some) < QUERIES + REFERENCES * (not forged):
                    some.append(decode_signature(archive.read(name)).picture)
    return [(genuine, forged) for genuine, forged in writers.values() if len(genuine) > REFERENCES]


def ink_in(scan):
    """With its soft edges, and without its paper."""
    even = whiten(scan)[bare_ink(scan)[0].slices]
    return cv2.convertScaleAbs(even, alpha=255 / 240)


@cache
def real_cheques():
    with zipfile.ZipFile(CORPORA / "blank-cheques.zip") as archive:
        rows, forms = list(csv.DictReader(io.TextIOWrapper(archive.open("fields.csv")))), []
        for page in sorted({row["page"] for row in rows}):
            pixels = cv2.imdecode(np.frombuffer(archive.read(page), "B"), cv2.IMREAD_GRAYSCALE)
            factor = CHEQUE_WIDTH / pixels.shape[1]
            fields = {
                row["field"]: Box(*(int(int(row[side]) * factor) for side in Box._fields))
                for row in rows
                if row["page"] == page
            }
            pixels = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            forms.append(paperwork.Form(pixels, fields.pop("signature"), list(fields.values())))
    return forms


def kinds_of_paperwork():
    """Each kind's forms, and whether they are photographed."""
    cuttings = [paperwork.box(), paperwork.ruled(), paperwork.ruled(squared=True)]
    pages = [paperwork.receipt(), paperwork.delivery_note()]
    return {
        "A box, ruled or squared paper": (cuttings, False),
        "A line, a label and a stamp": ([paperwork.stamped()], False),
        "A receipt or a delivery note": (pages, False),
        "Real cheques, filled in": (real_cheques(), False),
        "Photos, turned any way": ([*real_cheques()[2:4], paperwork.receipt()], True),
    }


def searched(till, pixels):
    """Once for each page, however often it is then matched. None if it seems unsigned."""
    with suppress(CaptureError):
        return till.usable(ImageSignature(pixels))


def decisions(till, references, **queries):
    """Those that find no signature, or no enrolment, count as not accepted."""
    counts = Counter({role: len(some) for role, some in queries.items()}, writers=1)
    if till.store.customers.owner("c"):
        till.erase("c")
    try:
        till.enrol("c", [one for one in references if one])
    except EnrolmentError:
        return counts + Counter({("writers", "refused"): 1})
    for role, some in queries.items():
        # After failed tries `verify` accepts nothing, which would flatter the impostors' rates.
        judge = till.verify if role == "genuine" else till.score
        counts.update((role, judge("c", query).decision) for query in some if query)
    return counts


def on_form(till, writers, form, photos, rng):
    """Counts on clean crops, on the form, and on the form against clean references."""
    inks = [[list(map(ink_in, some)) for some in writer] for writer in writers]

    def page(at, ink=None):
        words = [genuine[0] for other, (genuine, _) in enumerate(inks) if other != at]
        pixels = paperwork.filled_in(form, words, rng).pixels
        if ink is not None:
            pixels = paperwork.written(pixels, ink, form.place, rng)[0]
        return searched(till, paperwork.photographed(pixels, rng) if photos else pixels)

    pages = [[[page(at, ink) for ink in some] for some in own] for at, own in enumerate(inks)]
    clean, same, mixed = Counter(), Counter(), Counter()
    for at, (genuine, forged) in enumerate(pages):
        crops, fakes = ([searched(till, scan) for scan in some] for some in writers[at])
        clean += decisions(till, crops[:REFERENCES], genuine=crops[REFERENCES:], forged=fakes)
        strangers = [s for own, _ in pages if own is not genuine for s in own[REFERENCES:]]
        asked = {"genuine": genuine[REFERENCES:], "forged": forged}
        unsigned = [page(at), page(at)]
        same += decisions(till, genuine[:REFERENCES], **asked, stranger=strangers, blank=unsigned)
        same["blank", "found"] += sum(map(bool, unsigned))
        mixed += decisions(till, crops[:REFERENCES], genuine=asked["genuine"])
    return clean, same, mixed


def forms(till, _):
    rng, corpora, rows = np.random.default_rng(0), cycle(SCANS), {}
    writers = {corpus: cycle(scans_of(corpus)) for corpus in SCANS}
    for kind, (blanks, photos) in kinds_of_paperwork().items():
        groups = (list(islice(writers[next(corpora)], WRITERS_A_FORM)) for _ in blanks)
        counted = [on_form(till, *pair, photos, rng) for pair in zip(groups, blanks, strict=True)]
        rows[kind] = [sum(counts, Counter()) for counts in zip(*counted, strict=True)]
    rows["All"] = [sum(counts, Counter()) for counts in zip(*rows.values(), strict=True)]

    def cells(clean, same, mixed):
        shown = [(counts, "genuine", "accept") for counts in (clean, same, mixed)]
        shown += [(clean, "forged", "accept"), (same, "forged", "accept")]
        shown += [(same, "stranger", "accept"), (same, "blank", "accept"), (same, "blank", "found")]
        shown += [(same, "writers", "refused")]
        return [f"{counts[role, result]} of {counts[role]}" for counts, role, result in shown]

    header = "Accepted", "Genuine, crops", "same form", "clean references", "Forged, crops"
    header += "same form", "Strangers", "Unsigned", "Unsigned, but found", "Not enrolled"
    print_table(header, [[kind, *cells(*counts)] for kind, counts in rows.items()])


def letters(till, card):
    scans = read_scans(CORPORA / "tobacco800-part.zip", [FOLD], side=2000)
    assert not {scan.name for scan in scans} & set(card.pages), "the finder has seen these pages"
    found = false = 0
    for scan in scans:
        kept = searched(till, scan.pixels)
        boxes = [Box(*finding.place.box) for finding in (findings_of(kept) if kept else [])]
        hits = sum(any(box.overlap(true) >= 0.5 for box in boxes) for true in scan.boxes)
        found, false = found + hits, false + max(len(boxes) - hits, 0)
    signatures = sum(len(scan.boxes) for scan in scans)
    row = len(scans), f"{found} of {signatures}", f"{false / len(scans):.2f}"
    print_table(["Pages", "Signatures found", "False boxes a page"], [list(map(str, row))])


def crops(till, _):
    rows = []
    for corpus in (*SCANS, "bhsig260-hindi"):
        kept = [searched(till, scan) for genuine, _ in scans_of(corpus) for scan in genuine]
        found = [one.finding for one in kept if one]
        counts = len(kept), sum(f.bare for f in found), sum(bool(f.doubt) for f in found)
        rows.append([corpus, *map(str, (*counts, len(kept) - len(found)))])
    print_table(["Corpus", "Clean crops", "Not searched", "In doubt", "Not found"], rows)


def main(*arguments):
    cv2.setNumThreads(1)
    model = next((one for one in arguments if one.endswith(".tillsign")), None)
    card = ((model and load_release(model).finder) or starter_finder()).card
    tables = [table for table in (forms, letters, crops) if table.__name__ in arguments]
    with tempfile.TemporaryDirectory() as folder, Verifier(folder, model, "cpu") as till:
        for table in tables or (forms, letters, crops):
            table(till, card)


if __name__ == "__main__":
    main(*sys.argv[1:])
