"""Every check that needs a GPU: python -m tests.benchmarks.cuda

It needs no corpus and no network. For both models, it checks that CUDA decides and learns as the
CPU does, lists the nodes that fall back to the CPU, and times both. With a CUDA build of torch,
it trains and exports each network. Last, it takes all of the GPU's memory, and checks that the
CPU takes over. It exits with 1 if a check fails, and does nothing if there is no GPU.
"""

import ctypes
import json
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from broker.protocol.messages import Training
from edge_agent import DeviceError, Verifier
from edge_agent.learning.episodes import align_episode, draw_episode
from edge_agent.learning.loading import load_learner
from edge_agent.release.runtime import Device, cuda_driver, gpu, ort, session_settings
from edge_agent.release.spec import Network
from edge_agent.signatures.kinds import Modality
from tests.benchmarks.page import publish
from tests.benchmarks.speed import seconds
from trainer.corpus.synthetic import synthetic_writers
from trainer.corpus.writers import in_modality
from trainer.export.check import check_export
from trainer.networks.description import recipe_for
from trainer.training.train import train

BATCHES = (1, 64, 512)
STEPS = 20


def nodes_on_the_cpu(onnx, inputs, device):
    options, providers = session_settings(device)
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
        session = ort.InferenceSession(onnx, options, providers)
        session.run(None, {given.name: inputs[given.name] for given in session.get_inputs()})
        events = json.loads(Path(session.end_profiling()).read_text())
    kinds = (event.get("args", {}) for event in events)
    return sorted({k["op_name"] for k in kinds if k.get("provider") == "CPUExecutionProvider"})


def fallbacks(loaded, writers, device):
    """For each graph that runs on the GPU. Alignment never does."""
    model = loaded.release.model
    episode = draw_episode(model.spec, writers, 0, np.random.default_rng(0), round_up=True)
    embedding = loaded.matcher._encoder.run(episode.inputs)[0]
    inputs = episode.inputs | model.weights
    paths = align_episode(episode, embedding, loaded.matcher._aligner.align)
    return {
        name: nodes_on_the_cpu(model.graphs[name], given, device)
        for name, given in (("encoder", inputs), ("gradient", inputs | paths))
    }


def query_times(till, claims):
    """Seconds for each query of each batch size."""
    for size in BATCHES:
        batches = [list(islice(cycle(claims), at, at + size)) for at in range(0, 200, size)]
        till.score_many(batches[0])
        # Fresh copies, because a signature remembers some of the work that was done on it.
        batches = [[(name, replace(query)) for name, query in batch] for batch in batches]
        yield np.median([seconds(till.score_many, batch) for batch in batches]) / size


def fine_tuning(model, device, writers):
    """Seconds for a step, and the change of the weights."""
    learner, training = load_learner(model, device), Training(epochs=1, max_count=9 * STEPS)

    def run():
        return learner.fine_tune(model.weights, writers, training, np.random.default_rng(0))

    tuned = run()
    return seconds(run) / STEPS, np.concatenate(
        [(tuned[name] - model.weights[name]).ravel() for name in learner.trained]
    )


def compare(tills, modality, writers):
    """The table's rows, and whether both devices agree."""
    claims = [(f"{modality}-{w.name}", q) for w in writers for q in w.genuine[10:] + w.forged]
    rows, verdicts, changes = [], [], []
    for device, till in tills.items():
        for writer in writers:
            till.enrol(f"{modality}-{writer.name}", writer.genuine[:5])
        step, change = fine_tuning(till.models.get(modality).release.model, device, writers)
        times = [*query_times(till, claims), step]
        rows.append([f"{modality}, {device.upper()}", *(f"{1000 * time:.2f}" for time in times)])
        verdicts.append(till.score_many(claims))
        changes.append(change / np.linalg.norm(change))
    differing = sum(a.decision != b.decision for a, b in zip(*verdicts, strict=True))
    moved = max(abs(a.score - b.score) for a, b in zip(*verdicts, strict=True))
    cosine = changes[0] @ changes[1]
    print(f"{modality}: {differing} of {len(claims)} decisions differ, and scores by {moved:.1e}")
    print(f"{modality}: the cosine between the two fine-tunings is {cosine:.4f}")
    for graph, nodes in fallbacks(till.models.get(modality), writers, Device.CUDA).items():
        print(f"{modality} {graph}, on the CPU: {', '.join(nodes) or 'nothing'}")
    return rows, not differing and cosine > 0.95


def survives_a_fault(tills, writers):
    """With no memory left on the GPU, a larger batch than any before must fail there."""
    driver, held, size = cuda_driver(), [], 2**34
    claims = [(f"pen-{w.name}", q) for w in writers for q in w.forged]
    with Verifier(tills[Device.CPU].home, device=Device.CUDA) as till:
        while size >= 2**16:
            address = ctypes.c_uint64()
            if driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0:
                held.append(address)
            else:
                size //= 2
        decisions = [[v.decision for v in t.score_many(claims)] for t in (till, tills[Device.CPU])]
    for address in held:
        driver.cuMemFree_v2(address)
    print(f"With the GPU's memory taken: {gpu.fault}")
    return bool(gpu.fault) and decisions[0] == decisions[1]


def train_on_cuda(network, writers, folder):
    """It raises if training diverges, or if the exported graphs differ from torch."""
    recipe = recipe_for(network, steps=STEPS, validation_share=0)
    trained = train(in_modality(writers, network.modality), recipe, folder, device=Device.CUDA)
    check_export(trained.exported(), recipe.layout)
    print(f"{network} trains on CUDA, and exports")


def main():
    writers, rows, passed = synthetic_writers(8), [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            tills = {d: Verifier(folder / d, device=d) for d in (Device.CPU, Device.CUDA)}
        except DeviceError as error:
            print(error)
            return
        for modality in Modality:
            more, agreed = compare(tills, modality, in_modality(writers, modality))
            rows, passed = rows + more, [*passed, agreed]
        batches = (f"A query, in a batch of {size:,}" for size in BATCHES)
        publish("cuda", ["ms", *batches, "A fine-tuning step"], rows)
        for network in Network if torch.cuda.is_available() else ():
            train_on_cuda(network, writers, folder / network)
        passed.append(survives_a_fault(tills, writers))
        for till in tills.values():
            till.close()
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
