"""Real agents, many to a process, with prepared updates: python -m tests.helpers.fleet_host HOME...

`--light` comes first, if at all. Each line of input is `stop NAME`, `start NAME` or `enrol NAME`,
which enrols a customer of the till's own name. The end of input ends the process.
"""

import sys
import threading

import numpy as np

from broker.protocol.updates import Update
from edge_agent import Verifier
from edge_agent.federation.agent import Agent
from edge_agent.federation.task import Contribution
from tests.helpers.light_agents import light_tills
from trainer.corpus.synthetic import synthetic_writer

TAG = 0.5


class Tagged:
    """Noise, with a tag at the till's own place in a vector, so that a mean shows who is in it."""

    def __init__(self, number):
        self.number, self.delta = number, {}

    def ready(self):
        return True

    def train(self, model, training, cancelled):
        if self.delta.keys() != model.weights.keys():
            rng = np.random.default_rng(self.number)
            self.delta = {
                name: 1e-4 * (t.ndim > 1) * rng.standard_normal(t.shape, np.float32)
                for name, t in model.weights.items()
            }
            if "tags" in self.delta:
                self.delta["tags"][self.number] = TAG
        return Contribution(Update(self.delta, 1), [])


class Noting(Agent):
    """Writes down each confirmation, in its home."""

    def _obey(self, orders):
        super()._obey(orders)
        if orders.confirmation and orders.confirmation != getattr(self, "noted", None):
            self.noted = orders.confirmation
            with open(self._membership.path.parents[2] / "confirmations", "a") as file:
                print(orders.confirmation.round, orders.confirmation.outcome, file=file)


def main():
    first, *rest = homes = sys.argv[1:]
    made = light_tills(rest) if first == "--light" else (Verifier(h, device="cpu") for h in homes)
    tills, running = {till.home.name: till for till in made}, {}

    def start(name):
        agent, stop = Noting(tills[name], Tagged(int(name[5:])), "cpu"), threading.Event()
        running[name] = stop, threading.Thread(target=agent.run, args=[stop], daemon=True)
        running[name][1].start()

    for name in tills:
        start(name)
    for line in sys.stdin:
        order, name = line.split()
        if order == "stop":
            running[name][0].set()
        elif order == "enrol":
            tills[name].enrol(name, synthetic_writer(int(name[5:]), genuine=2, forged=0).genuine)
        else:
            running[name][1].join()
            start(name)
    for stop, _ in running.values():
        stop.set()


if __name__ == "__main__":
    main()
