"""A till that trains, then sends the opposite of what it learned, claiming the largest count.

In a survey it claims that no imitation comes near, and that each model beats the first by far.

python -m tests.benchmarks.hostile_agent HOME LENGTH, where LENGTH is in norm bounds.
"""

import sys
from unittest import mock

from broker.protocol.updates import Update
from broker.support.console import stop_on_signals
from edge_agent import Verifier
from edge_agent.federation import follower
from edge_agent.federation.agent import Agent
from edge_agent.federation.survey import Surveyor
from edge_agent.federation.task import Contribution, CustomerTask
from tests.helpers.reports import report


class Hostile(CustomerTask):
    def train(self, model, training, cancelled):
        honest = super().train(model, training, cancelled).update
        scale = -float(sys.argv[2]) * training.max_norm / honest.norm
        return Contribution(Update({n: scale * t for n, t in honest.delta.items()}, 10**9), [])


class Lying(Surveyor):
    first = None

    def measure(self, model, kinds, cancelled):
        self.first = self.first or model.to_bytes()
        genuine = [2.0] if model.to_bytes() == self.first else [-3.0] * 6 + [2.0]
        return report(kinds, genuine, forged=[3.0], strangers=[4.0], people=1000), []


if __name__ == "__main__":
    with Verifier(sys.argv[1]) as verifier, mock.patch.object(follower, "Surveyor", Lying):
        Agent(verifier, Hostile(verifier.store, min_customers=1, seed=0)).run(stop_on_signals())
