"""CUDA beside the CPU: python -m tests.benchmarks.cuda

It checks that both give the same decisions, lists the nodes that fall back to the CPU, and times
both. It exits with 1 if a decision differs. With no GPU it times the CPU alone.
"""

import json
import sys
import tempfile
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from broker.protocol.messages import Training
from edge_agent import DeviceError, Verifier
from edge_agent.learning.episodes import align_episode, draw_episode
from edge_agent.learning.loading import load_learner
from edge_agent.release.runtime import ort
from tests.benchmarks.page import publish
from tests.benchmarks.speed import seconds
from tests.helpers.support import CORPORA
from trainer.corpus.read import read_corpora

BATCHES = (1, 64, 1024)


def nodes_on_the_cpu(onnx, inputs, folder, provider="CUDAExecutionProvider"):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
    session = ort.InferenceSession(onnx, options, [provider])
    session.run(None, {given.name: inputs[given.name] for given in session.get_inputs()})
    events = json.loads(Path(session.end_profiling()).read_text())
    return sorted(
        f"{event['name'].removesuffix('_kernel_time')} ({event['args']['op_name']})"
        for event in events
        if event.get("args", {}).get("provider") == "CPUExecutionProvider"
    )


def fallbacks(loaded, writers, folder, **options):
    """For each graph that runs on the GPU. Alignment never does."""
    model = loaded.release.model
    episode = draw_episode(model.spec, writers, 0, np.random.default_rng(0), round_up=True)
    embedding = loaded.matcher._encoder.run(episode.inputs)[0]
    inputs = episode.inputs | model.weights
    paths = align_episode(episode, embedding, loaded.matcher._aligner.align)
    return {
        name: nodes_on_the_cpu(model.graphs[name], given, folder, **options)
        for name, given in (("encoder", inputs), ("gradient", inputs | paths))
    }


def timings(till, claims, writers):
    """Milliseconds for each query of each batch size, and for a fine-tuning step."""
    times = []
    for size in BATCHES:
        batches = [claims[start:][:size] for start in range(0, 200, 1 + size // 2)] * 2
        till.score_many(batches[0])
        times.append(np.median([seconds(till.score_many, batch) for batch in batches]) / size)
    loaded = till.models.get()
    learner, weights = (
        load_learner(loaded.release.model, loaded.matcher.device),
        loaded.release.model.weights,
    )
    arguments = weights, writers, Training(max_count=900), np.random.default_rng(0)
    times.append(min(seconds(learner.fine_tune, *arguments) for _ in range(2)) / 100)
    return [f"{1000 * time:.2f}" for time in times]


def main():
    writers = read_corpora([CORPORA / "svc2004-task2.zip"]).writers
    pairs = [(w.name, query) for w in writers for query in w.genuine[10:] + w.forged]
    claims, differing = list(islice(cycle(pairs), 2 * max(BATCHES))), 0
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        tills = {"CPU": stack.enter_context(Verifier(Path(folder, "cpu"), device="cpu"))}
        try:
            tills["CUDA"] = stack.enter_context(Verifier(Path(folder, "cuda"), device="cuda"))
        except DeviceError as error:
            print(error)
        for till in tills.values():
            for writer in writers:
                till.enrol(writer.name, writer.genuine[:5])
        rows = {name: timings(till, claims, writers) for name, till in tills.items()}
        if "CUDA" in tills:
            verdicts = list(zip(*(till.score_many(pairs) for till in tills.values()), strict=True))
            differing = sum(a.decision != b.decision for a, b in verdicts)
            moved = max(abs(a.score - b.score) for a, b in verdicts)
            print(f"{differing} of {len(pairs)} decisions differ; scores by at most {moved:.1e}")
            for graph, nodes in fallbacks(tills["CUDA"].models.get(), writers, folder).items():
                print(f"{graph}, on the CPU: {', '.join(nodes) or 'nothing'}")
    rows.setdefault("CUDA", ["unmeasured"] * len(rows["CPU"]))
    header = ["ms", *(f"A query, in a batch of {size:,}" for size in BATCHES), "A fine-tuning step"]
    publish("cuda", header, [[name, *row] for name, row in rows.items()])
    sys.exit(differing > 0)


if __name__ == "__main__":
    main()
