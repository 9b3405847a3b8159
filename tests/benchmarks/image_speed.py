"""Time an image till beside full-width SigNet: python -m tests.benchmarks.image_speed"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import torch

from edge_agent import CaptureError, EnrolmentError, Verifier
from edge_agent.capture.read import decode_signature
from edge_agent.features.image.canvas import crop, normalise
from tests.benchmarks.page import publish
from tests.benchmarks.pictures import cedar
from tests.benchmarks.size import sized
from tests.benchmarks.speed import accepted, beside_torch, seconds
from tests.helpers.pictures import saved
from trainer.networks.signet import SigNet

WRITERS = sized(range(3, 56, 7), [3])
TIMED_WRITER = 3


def resized(data, pixels):
    grey = decode_signature(data).picture
    factor = (pixels / grey.size) ** 0.5
    return saved(cv2.resize(grey, None, fx=factor, fy=factor), "JPEG", quality=90)


def side_by_side(till, signet, references, pixels=None):
    """The peer only decodes, prepares and embeds: it is spared its SVM."""

    def theirs(data):
        grey = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
        with torch.inference_mode():
            signet(torch.from_numpy(crop(normalise(grey))[None]))

    def ours(data):
        till.score("c", decode_signature(data))

    def enrol(files):
        till.enrol("c", [decode_signature(data) for data in files], replace=True)

    enrolments, times = [], []
    for writer in WRITERS:
        try:
            enrolments.append(seconds(enrol, cedar(writer, "original", range(1, references + 1))))
        except (CaptureError, EnrolmentError):
            continue
        count = 1 if pixels else sized(3, 1)
        for kind in ("original", "forgeries"):
            for data in cedar(writer, kind, range(13, 13 + count)):
                data = resized(data, pixels) if pixels else data
                with suppress(CaptureError):  # the finder takes a rare crop for print
                    times.append([seconds(ours, data), seconds(theirs, data)])
    mine, peer = 1000 * np.median(times, axis=0)
    return [f"{mine:.1f}", f"{peer:.1f}", f"{peer / mine:.1f}", f"{1000 * max(enrolments):.0f}"]


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    signet = SigNet(96).eval()
    with tempfile.TemporaryDirectory() as folder, Verifier(folder, device="cpu") as till:
        rows = [[f"CEDAR, references: {n}", *side_by_side(till, signet, n)] for n in (5, 1, 12)]
        for pixels in (30_000, 12_000_000):
            rows.append(
                [f"{pixels:,} pixels, 5 references", *side_by_side(till, signet, 5, pixels)]
            )
        publish("pictures", ["", "ms", "SigNet, ms", "Times as fast", "Slowest `enrol`, ms"], rows)

        references = cedar(TIMED_WRITER, "original", range(1, 13))
        till.erase("c")  # with the traces of all whom it stood for
        till.enrol("c", list(map(decode_signature, references)))
        queries = {
            decode_signature(data): data for data in cedar(TIMED_WRITER, "original", range(13, 25))
        }
        query = queries[accepted(till, "c", queries)]
        files = [*references, query, resized(query, 12_000_000)]
        till.close()
        paths = [Path(folder, f"{number}.jpg") for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        commands = {
            "`tillsign enrol`, 12 scans": ("enrol", "new", *paths[:12]),
            "`tillsign verify`, a scan": ("verify", "c", paths[12]),
            "A 12-megapixel photo": ("verify", "c", paths[13]),
        }
        publish("picture-processes", *beside_torch(till.home, commands))


if __name__ == "__main__":
    main()
