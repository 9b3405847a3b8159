"""A till's fine-tuning step beside eager torch: python -m tests.benchmarks.fine_tuning

Each runs in a process of its own, on the same episodes.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from broker.protocol.messages import Training
from edge_agent import Modality
from edge_agent.learning.episodes import SIZE, align_episode, draw_episode
from edge_agent.learning.loading import load_learner
from edge_agent.release.file import load_release, starter_path
from tests.benchmarks.page import publish
from tests.benchmarks.size import sized
from trainer.corpus.read import read_corpora

STEPS = sized(100, 10)


def on_a_till(model, writers):
    learner, training = load_learner(model), Training(100, max_count=STEPS * SIZE // 100)
    return lambda: learner.fine_tune(model.weights, writers, training, np.random.default_rng(0))


def in_torch(model, writers):
    import torch

    from edge_agent.matchers.aligner import Aligner
    from trainer.networks.description import new_encoder, recipe_for, tensors

    torch.set_num_threads(1)
    encoder, aligner = (
        new_encoder(recipe_for(model.spec.network).layout),
        Aligner(model.graphs),
    )
    encoder.load_state_dict(tensors(model.weights))

    def run():
        optimiser, rng = torch.optim.Adam(encoder.parameters()), np.random.default_rng(0)
        for index in np.resize(rng.permutation(len(writers)), STEPS):
            episode = draw_episode(model.spec, writers, index, rng, round_up=True)
            embedding = encoder(**tensors(episode.inputs))
            paths = align_episode(episode, embedding.detach().numpy(), aligner.align)
            optimiser.zero_grad()
            encoder.loss(embedding, **tensors(paths)).backward()
            torch.nn.utils.clip_grad_norm_(encoder.parameters(), 1.0)
            optimiser.step()

    return run


def measure(way, corpus):
    writers = read_corpora([Path(corpus)], sized(5, 2)).writers
    model = load_release(starter_path(writers[0].genuine[0].kind.modality)).model
    (run := {"till": on_a_till, "torch": in_torch}[way](model, writers))()
    start = time.perf_counter()
    run()
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(1000 * (time.perf_counter() - start) / STEPS, peak)


def main():
    from tests.helpers.support import CORPORA

    rows = []
    for modality, corpus in zip(Modality, ("svc2004-task2", "cedar"), strict=True):
        command = [sys.executable, "-m", __spec__.name, CORPORA / f"{corpus}.zip"]
        outputs = [subprocess.check_output([*command, way]).split() for way in ("till", "torch")]
        (ours, ours_mb), (theirs, theirs_mb) = np.array(outputs, float)
        rows.append(
            [f"`{modality}`", f"{ours:.1f}", f"{theirs:.1f}", f"{ours_mb:.0f}", f"{theirs_mb:.0f}"]
        )
    publish("fine-tuning", ["Network", "ms", "torch, ms", "Peak MB", "torch, MB"], rows)


if __name__ == "__main__":
    measure(sys.argv[2], sys.argv[1]) if sys.argv[1:] else main()
