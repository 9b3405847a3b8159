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
from tests.helpers.support import eventually
from trainer.networks.description import new_encoder, recipe_for
from trainer.training.checkpoint import Checkpoint, Run

AGENTS, ROUNDS = 20, 15


def paper_cnn(manifest):
    recipe = recipe_for(Network.PAPER_CNN)
    weights = new_encoder(recipe.layout).arrays()
    return Release(Checkpoint(Run(recipe, [], [], []), weights, {}).exported(), manifest)


def flower(python, fleet, weights):
    np.savez(file := fleet.root / "weights.npz", **weights)
    peer, port = [python, Path(__file__).with_name("flower_peer.py")], free_port()
    root, identity = (fleet.broker.folder.broker / name for name in ("authority.crt", "broker.pem"))

    def listening():
        with socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with ExitStack() as stack:

        def start(role, *arguments):
            command = list(map(str, [*peer, role, f"127.0.0.1:{port}", *arguments]))
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        server = start("server", AGENTS, ROUNDS, file, root, identity)
        eventually(listening)
        for _ in range(AGENTS):
            start("client", root)
        return list(map(float, server.communicate(timeout=300)[0].split()))


def update_sizes(name, model):
    update = Tagged(0).train(model, None, None).update
    exact, rounded = (
        len(encode(e)) for e in (encode_update(update), quantise_update(update, 2)[0])
    )
    return [name, f"{exact / 1000:,.0f}", f"{rounded / 1000:,.0f}", f"{exact / rounded:.1f}"]


def main():
    logging.disable()
    pen, image = (load_release(starter_path(modality)) for modality in Modality)
    start = paper_cnn(pen.manifest)
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder), start, AGENTS, 1) as fleet:
        fleet.run(1)
        times = {
            "tillsign": fleet.run(ROUNDS),
            "Flower": flower(sys.argv[1], fleet, start.model.weights),
            "tillsign, float32 updates": fleet.run(ROUNDS, quantised=False),
            "tillsign, with a release that every till tests and installs": fleet.run(5, True),
        }
    peer = np.median(times["Flower"])
    rows = [[n, f"{np.median(t):.2f}", f"{peer / np.median(t):.1f}"] for n, t in times.items()]
    publish("rounds", ["", "s", "Times as fast"], rows)
    models = {"`pen`": pen.model, "`image`": image.model, "`paper-cnn`": start.model}
    header = ["An update of", "float32, kB", "4 bits, kB", "Times fewer"]
    publish("bytes", header, [update_sizes(*case) for case in models.items()])


if __name__ == "__main__":
    main()
