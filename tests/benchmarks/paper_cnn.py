"""paper-cnn's training throughput on one core: python -m tests.benchmarks.paper_cnn"""

import time
from statistics import median

import torch

from tests.benchmarks.page import publish
from trainer.networks.paper_cnn import PaperCnn, cross_entropy, quickest_precision

TURNS = 5


def seconds(network, forward, precision, batch):
    network.precision = precision
    coordinates, classes = torch.rand(batch, 2, 800), torch.eye(2).repeat(batch // 2, 1)
    optimiser, start = torch.optim.Adamax(network.parameters()), time.perf_counter()
    for _ in range(320 // batch):
        with torch.autocast("cpu", enabled=forward == "plain" and precision is torch.bfloat16):
            loss = cross_entropy(getattr(network, forward)(coordinates), classes)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return time.perf_counter() - start


def measure():
    """A header and rows. The cases take turns, so that a drift in speed hits them alike."""
    torch.set_num_threads(1)
    network, rows = PaperCnn(128, 61), []
    precisions = dict.fromkeys([torch.float32, quickest_precision("cpu")])
    cases = [(forward, precision) for forward in ("plain", "fast") for precision in precisions]
    for batch in (160, 32):
        turns = [[seconds(network, *case, batch) for case in cases] for _ in range(TURNS)]
        times = [median(column) for column in zip(*turns, strict=True)]
        for (forward, precision), taken in zip(cases, times, strict=True):
            layer = "`nn.Conv1d`" if forward == "plain" else "Fourier matrices"
            name = f"{layer}, {str(precision).removeprefix('torch.')}"
            rows.append([name, str(batch), f"{320 / taken:.0f}", f"{times[0] / taken:.1f}"])
    return ["Convolution", "Batch", "Signatures a second", "Times as fast"], rows


if __name__ == "__main__":
    publish("paper-cnn", *measure())
