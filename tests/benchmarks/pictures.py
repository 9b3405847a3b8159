"""How far paper, ink and file format move a score: python -m tests.benchmarks.pictures"""

import tempfile
import zipfile

import numpy as np

from broker.support.console import print_table
from edge_agent import CaptureError, EnrolmentError, Verifier
from edge_agent.capture.read import decode_signature
from tests.helpers.pictures import OTHER_SCAN, SAME_INK
from tests.helpers.support import CORPORA


def cedar(writer, kind, numbers):
    """The files' bytes. `kind` is original or forgeries."""
    with zipfile.ZipFile(CORPORA / "cedar.zip") as archive:
        names = {name.rpartition("/")[2]: name for name in archive.namelist()}
        return [archive.read(names[f"{kind}_{writer}_{number}.jpg"]) for number in numbers]


def main():
    changes = SAME_INK | OTHER_SCAN
    moves, flips, refused = ({name: [] for name in changes} for _ in range(3))
    with tempfile.TemporaryDirectory() as folder, Verifier(folder, device="cpu") as till:
        for writer in range(1, 56):
            references = [decode_signature(d) for d in cedar(writer, "original", range(1, 6))]
            try:
                till.enrol("c", references, replace=True)
            except (CaptureError, EnrolmentError):
                continue
            for data in cedar(writer, "original", [12]) + cedar(writer, "forgeries", [12]):
                query = decode_signature(data)
                try:
                    clean = till.score("c", query)
                except CaptureError:
                    continue
                for name, change in changes.items():
                    try:
                        verdict = till.score("c", decode_signature(change(query.picture)))
                    except CaptureError:
                        refused[name].append(writer)
                        continue
                    moves[name].append(abs(verdict.score - clean.score))
                    flips[name].append(verdict.decision != clean.decision)
    rows = [
        [
            name,
            *(f"{move:.3f}" for move in np.percentile(moves[name], [50, 95, 100])),
            f"{sum(flips[name])} of {len(flips[name])}",
            str(len(refused[name])),
        ]
        for name in changes
    ]
    print_table(["change", "median", "95%", "most", "other decision", "refused"], rows)


if __name__ == "__main__":
    main()
