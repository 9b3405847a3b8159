"""Time whole pages beside a clean crop: python -m tests.benchmarks.document_speed [FOLDER]

FOLDER holds the source of another version, such as 0.1.0, whose clean crop is then the yardstick.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from tests.benchmarks.documents import ink_in, real_cheques
from tests.benchmarks.page import publish
from tests.benchmarks.pictures import cedar
from tests.helpers import paperwork
from tests.helpers.pictures import saved
from tests.helpers.support import ROOT

WRITER = 4
TIMER = """
import pathlib, re, statistics, sys, tempfile, time
from edge_agent import Verifier, read_signature
with tempfile.TemporaryDirectory() as home, Verifier(home, device="cpu") as till:
    till.enrol("c", [read_signature(file) for file in sys.argv[1:6]])
    times = []
    for file in sys.argv[6:] * 3:
        start = time.process_time()
        till.score("c", read_signature(file))
        times.append(time.process_time() - start)
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(1000 * statistics.median(times), int(peak) * 1024 / 1e6)
"""


def timed(source, references, queries):
    """Milliseconds from a file to its score, and the megabytes of a process that does only that."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(references + queries))]
        for file, data in zip(files, references + queries, strict=True):
            file.write_bytes(data)
        command, settings = [sys.executable, "-c", TIMER, *files], os.environ | {"PYTHONPATH": ""}
        return list(map(float, subprocess.check_output(command, cwd=source, env=settings).split()))


def main(yardstick=ROOT):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rng, scans = np.random.default_rng(0), cedar(WRITER, "original", range(1, 11))
    references, crops = scans[:5], scans[5:]
    inks = [ink_in(cv2.imdecode(np.frombuffer(crop, "B"), cv2.IMREAD_GRAYSCALE)) for crop in crops]

    def signed(form, zoom, format):
        pages = (paperwork.written(form.pixels, ink, form.place, rng)[0] for ink in inks)
        return [saved(cv2.resize(page, None, fx=zoom, fy=zoom), format) for page in pages]

    cheque, note = real_cheques()[2], paperwork.delivery_note()
    work = {
        "A clean crop": crops,
        "A cheque at 200 dpi, JPEG": signed(cheque, 1, "JPEG"),
        "An A4 page at 300 dpi, JPEG": signed(note, 1.5, "JPEG"),
        "An A4 page at 300 dpi, PNG": signed(note, 1.5, "PNG"),
    }
    unit, _ = timed(yardstick, references, crops)
    times = {name: timed(ROOT, references, queries) for name, queries in work.items()}
    rows = [
        [name, f"{ms:.1f}", f"{ms / unit:.1f}", f"{mb:.0f}"] for name, (ms, mb) in times.items()
    ]
    publish("documents", ["", "ms", f"Times the yardstick's {unit:.1f} ms", "Peak MB"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
