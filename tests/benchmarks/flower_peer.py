"""Flower's side of the rounds benchmark. It runs in an environment of its own.

server ADDRESS CLIENTS ROUNDS WEIGHTS ROOT IDENTITY, or client ADDRESS ROOT
"""

import os
import sys
import time
from pathlib import Path

os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}

import flwr
import numpy as np


class Idle(flwr.client.NumPyClient):
    def fit(self, parameters, config):
        return parameters, 1, {}


def serve(address, clients, rounds, weights, root, identity):
    ended, clients, pem = [], int(clients), Path(identity).read_bytes()
    strategy = flwr.server.strategy.FedAvg(
        fraction_evaluate=0,
        min_fit_clients=clients,
        min_available_clients=clients,
        initial_parameters=flwr.common.ndarrays_to_parameters(list(np.load(weights).values())),
        evaluate_fn=lambda *_: ended.append(time.perf_counter()),
    )
    server = flwr.server.Server(client_manager=flwr.server.SimpleClientManager(), strategy=strategy)
    server.set_max_workers(clients)  # by default it talks to four more clients than it has cores
    flwr.server.start_server(
        server_address=address,
        config=flwr.server.ServerConfig(int(rounds) + 1),
        server=server,
        certificates=(Path(root).read_bytes(), pem, pem),
    )
    print(*np.diff(ended)[1:])


if __name__ == "__main__":
    if sys.argv[1] == "server":
        serve(*sys.argv[2:])
    else:
        flwr.client.start_client(
            server_address=sys.argv[2],
            client=Idle().to_client(),
            root_certificates=Path(sys.argv[3]).read_bytes(),
        )
