"""A round of 20 agents beside Flower's: python -m tests.benchmarks.rounds FLOWERS_PYTHON"""

import logging
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from socket import socket

import numpy as np

from broker.fleet.local import free_port
from broker.protocol.messages import encode
from broker.protocol.updates import encode_update, quantise_update
from edge_agent import Modality
from edge_agent.release.file import Release, load_release, starter_path
from edge_agent.release.spec import Network
from tests.benchmarks.page import publish
from tests.helpers.fleet import Fleet
from tests.helpers.fleet_host import Tagged
from tests.helpers.relay import relaying
from tests.helpers.support import eventually
from trainer.networks.description import new_encoder, recipe_for
from trainer.training.checkpoint import Checkpoint, Run

AGENTS = 20
LINKS = {"Loopback": (0, 15), "10 Mbit/s": (10_000_000, 5)}
"""Each agent's bits a second, and the rounds that are timed."""


def paper_cnn(manifest):
    recipe = recipe_for(Network.PAPER_CNN)
    weights = new_encoder(recipe.layout).arrays()
    return Release(Checkpoint(Run(recipe, [], [], []), weights, {}).exported(), manifest)


def flower(python, fleet, weights, rounds):
    np.savez(file := fleet.root / "weights.npz", **weights)
    peer, port = [python, Path(__file__).with_name("flower_peer.py")], free_port()
    root, identity = (fleet.broker.folder.broker / name for name in ("authority.crt", "broker.pem"))

    def listening():
        with socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with ExitStack() as stack:

        def start(role, port, *arguments):
            command = list(map(str, [*peer, role, f"127.0.0.1:{port}", *arguments]))
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        server = start("server", port, AGENTS, rounds, file, root, identity)
        eventually(listening)
        if fleet.rate:
            stack.enter_context(relaying(slow := free_port(), [port], fleet.rate))
        for _ in range(AGENTS):
            start("client", slow if fleet.rate else port, root)
        return list(map(float, server.communicate(timeout=300)[0].split()))


def update_sizes(name, model):
    update = Tagged(0).train(model, None, None).update
    exact, rounded = (
        len(encode(e)) for e in (encode_update(update), quantise_update(update, 2)[0])
    )
    return [name, f"{exact / 1000:,.0f}", f"{rounded / 1000:,.0f}", f"{exact / rounded:.1f}"]


def measure(start, rate, rounds):
    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), start, AGENTS, 1, bits_per_second=rate) as fleet,
    ):
        times = {
            # The first round of a run has no earlier model to send a change from.
            "tillsign": fleet.run(rounds + 1)[1:],
            "Flower": flower(sys.argv[1], fleet, start.model.weights, rounds),
            "tillsign, float32 both ways": fleet.run(3, quantised=False),
            "tillsign, with a release that every till tests and installs": fleet.run(3, True),
        }
    peer = np.median(times["Flower"])
    return {n: [f"{np.median(t):.2f}", f"{peer / np.median(t):.1f}"] for n, t in times.items()}


def main():
    logging.disable()
    pen, image = (load_release(starter_path(modality)) for modality in Modality)
    start = paper_cnn(pen.manifest)
    fast, slow = (measure(start, *link) for link in LINKS.values())
    header = [cell for link in LINKS for cell in (f"{link}, s", "Times as fast")]
    publish("rounds", ["", *header], [[name, *fast[name], *slow[name]] for name in fast])
    models = {"`pen`": pen.model, "`image`": image.model, "`paper-cnn`": start.model}
    header = ["An update of", "float32, kB", "4 bits, kB", "Times fewer"]
    publish("bytes", header, [update_sizes(*case) for case in models.items()])


if __name__ == "__main__":
    main()
