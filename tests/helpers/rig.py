"""The real coordinator and agents, in threads, with prepared updates in place of training."""

import threading
from contextlib import ExitStack, closing, contextmanager
from functools import cache

import numpy as np

from broker.protocol.updates import Update
from edge_agent import Verifier
from edge_agent.federation.agent import Agent
from edge_agent.federation.membership import Membership
from edge_agent.federation.task import Contribution
from tests.helpers.support import eventually, writer
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.synthetic import synthetic_writers
from trainer.simulation.fleet import set_up_till


@cache
def few_volunteers():
    return synthetic_writers(4, seed=1, genuine=6, forged=2)


class Prepared:
    """A small random update, which `spoil` may change and `hold` may delay."""

    def __init__(self, count=10, spoil=lambda delta: delta, hold=None):
        self.count, self.spoil, self.hold, self.made = count, spoil, hold, []
        self.rng = np.random.default_rng(count)

    def ready(self):
        return True

    def train(self, model, training, cancelled):
        delta = {n: self.rng.normal(0, 1e-3, t.shape).astype("f") for n, t in model.weights.items()}
        self.asked = training
        self.made.append(Update(self.spoil(delta), self.count))
        while self.hold and not self.hold.wait(0.02) and not cancelled():
            pass
        return Contribution(self.made[-1], [])


@contextmanager
def running(loop):
    stop = threading.Event()
    thread = threading.Thread(target=loop, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Rig(ExitStack):
    def __init__(self, broker, root, start, volunteers=None):
        super().__init__()
        self.broker, self.root, self.start = broker, root, start
        self.volunteers = Volunteers(start, volunteers or few_volunteers(), "cpu")
        self.ledger = self.enter_context(closing(Ledger(root / "state", create=True)))
        self.tills, self.coordinator = {}, None

    def till(self, name, customers=()):
        if name not in self.tills:
            home = self.root / name
            if not home.exists():
                set_up_till(self.broker.folder, home, customers, forgeries=False)
            self.tills[name] = self.enter_context(Verifier(home, device="cpu"))
        return self.tills[name]

    def agent(self, name, task, heartbeat=0.3):
        """Starts it. Closing the result stops it."""
        stack, agent = ExitStack(), Agent(self.till(name), task, heartbeat=heartbeat)
        stack.enter_context(running(agent.run))
        return self.enter_context(stack)

    def coordinate(self, tills, rounds=1, gate=lambda *_: None, **settings):
        """Starts it. It opens no more than `rounds` rounds, and then stays to serve.

        Prepared updates teach nothing, so unless a test asks, the gate is open and the volunteers
        only recalibrate. A release is then exactly the mean of the updates.
        """
        settings = Settings(
            **{"tills": tills, "quorum": tills, "interval": 0, "central_epochs": 0} | settings
        )
        stack, round_logic = ExitStack(), Rounds(self.volunteers, settings, gate)
        ledger = stack.enter_context(closing(Ledger(self.root / "state")))
        round_logic.prepare(ledger, self.start)
        hub = stack.enter_context(open_hub(self.broker.folder, self.root / "state"))
        self.coordinator = Coordinator(hub, ledger, round_logic)
        self.coordinator._all_current = lambda: False
        stack.enter_context(running(lambda s: self.coordinator.run(s, lambda h: len(h) >= rounds)))
        return self.enter_context(stack)

    def round(self, number):
        ended = self.ledger.history
        return eventually(lambda: next(ended(after=number - 1), None), explain=self._state)

    def _state(self):
        log = (self.broker.folder.broker / "log").read_text()
        return f"{self.coordinator and self.coordinator.snapshot}\n{log[-2000:]}"

    def release(self, number):
        return self.ledger.release(number)

    def wait_for_release(self, number, *names):
        """Until these tills, or all, have taken it and verify with it."""
        eventually(lambda: any(entry.number == number for entry in self.ledger.releases()))
        expected = self.release(number).name
        for name in names or self.tills:
            till = self.tills[name]
            eventually(lambda till=till: Membership(till.home).memory.release == number)
            eventually(lambda till=till: till.models.get().release.name == expected)
            assert_works(till)

    def assert_fedavg(self, before, after, updates, quantised=True):
        """Vectors travel exactly. Four bits put about a tenth of an error on a matrix."""
        total = sum(update.count for update in updates)
        for name, start in self.release(before).model.weights.items():
            step = sum(u.delta[name].astype(float) * u.count / total for u in updates)
            released = self.release(after).model.weights[name]
            if quantised and start.ndim > 1:
                assert 0.01 < np.linalg.norm(released - start - step) / np.linalg.norm(step) < 0.25
            else:
                np.testing.assert_allclose(released, start + step, rtol=2e-7)


def assert_works(till):
    till.enrol("probe", writer(40).genuine[:5], replace=True)
    assert till.score("probe", writer(40).genuine[6]).decision != "reject"
    assert till.score("probe", writer(41).genuine[6]).decision != "accept"
