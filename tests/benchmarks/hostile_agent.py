"""A till that trains, then sends the opposite of what it learned, claiming the largest count.

python -m tests.benchmarks.hostile_agent HOME LENGTH, where LENGTH is in norm bounds.
"""

import sys

from broker.protocol.updates import Update
from broker.support.console import stop_on_signals
from edge_agent import Verifier
from edge_agent.federation.agent import Agent
from edge_agent.federation.task import Contribution, CustomerTask


class Hostile(CustomerTask):
    def train(self, model, training, cancelled):
        honest = super().train(model, training, cancelled).update
        scale = -float(sys.argv[2]) * training.max_norm / honest.norm
        return Contribution(Update({n: scale * t for n, t in honest.delta.items()}, 10**9), [])


if __name__ == "__main__":
    with Verifier(sys.argv[1]) as verifier:
        Agent(verifier, Hostile(verifier.store, min_customers=1, seed=0)).run(stop_on_signals())
