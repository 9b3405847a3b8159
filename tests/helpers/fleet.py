"""A coordinator, Mosquitto with mutual TLS, and many agents, all on loopback."""

import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from broker.fleet import authority
from broker.fleet import certificates as x
from broker.fleet.local import LocalBroker, free_port
from broker.protocol.credentials import Identity, load_endpoint, save_credentials
from broker.protocol.messages import Outcome, Training
from edge_agent.federation.membership import credentials_path
from edge_agent.release.file import Release
from tests.helpers.fleet_host import TAG
from tests.helpers.relay import relaying
from tests.helpers.support import ROOT, eventually
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.gate import Candidate
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings

PATIENCE = 300
GROUP = 5


class Watcher:
    """In the place of the volunteers: it keeps each round's tags, which no network can run."""

    basis, trained, lineage = "plain", (), None

    def __init__(self, start):
        self.start, self.tags, self.releasing = start, [], True

    def appraise(self, model):
        self.tags.append(model.weights.get("tags"))
        if not self.releasing:
            return Candidate(b"", "", {"overall": 0.01})
        # The tags are no weight of the network, so a till could not run them.
        weights = {name: model.weights[name] for name in self.start.model.weights}
        release = Release(model.with_weights(weights), self.start.manifest)
        return Candidate(release.to_bytes(), release.name, {"overall": 0.0})


class Fleet(ExitStack):
    """`new_broker` is given a folder. With `bits_per_second`, each till has a link of that speed.

    The first `grouped` tills share their customers, in groups of `GROUP`.
    """

    def __init__(self, root, start, size, per_process, new_broker=LocalBroker, **options):
        super().__init__()
        self.root, self.names = root, [f"till-{number}" for number in range(size)]
        self.start, self.per_process, self.hosts = start, per_process, {}
        self.broker = new_broker(root / "fleet")
        self.light, self.rate = options.get("light"), options.get("bits_per_second")
        self.grouped = self.names[: options.get("grouped", 0)]

    def __enter__(self):
        with ExitStack() as stack:
            self._admit(port := free_port() if self.rate else self.broker.port)
            stack.enter_context(self.broker)
            if self.rate:
                stack.enter_context(relaying(port, [self.broker.port], self.rate))
            self.ledger = stack.enter_context(closing(Ledger(self.root / "state", create=True)))
            self.volunteers = Watcher(self.start)
            Rounds(self.volunteers, Settings()).prepare(self.ledger, self.start)
            for first in range(0, len(self.names), self.per_process):
                names = self.names[first : first + self.per_process]
                self.hosts |= dict.fromkeys(names, stack.enter_context(self._host(names)))
            self.push(stack.pop_all())
        return self

    def _admit(self, port):
        """As `add-device` and `join` would, but with the broker's lists written once."""
        folder = self.broker.folder
        endpoint = replace(load_endpoint(folder.credentials), port=port)
        with authority._changing(folder) as (issuer, groups), patch("os.fsync"):
            for number, name in enumerate(self.names):
                key = x.new_key()
                certificate = x.issue(issuer, x.subject(name), key.public_key(), x.CLIENT)
                authority._admit(folder, name, certificate)
                identity = Identity(key, certificate)
                save_credentials(credentials_path(self.root / name), endpoint, identity)
                if number < len(self.grouped):
                    groups.place(name, f"group-{number // GROUP}")

    def _host(self, names):
        command = [
            sys.executable,
            "-m",
            "tests.helpers.fleet_host",
            *["--light"] * bool(self.light),
        ]
        return subprocess.Popen(
            [*command, *(self.root / name for name in names)],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=ROOT,
            text=True,
        )

    def tell(self, order, names):
        for name in names:
            print(order, name, file=self.hosts[name].stdin, flush=True)

    def run(self, rounds, releasing=False, before=lambda _: None, quantised=True, **settings):
        """The seconds that each round took, once every till holds the release."""
        size, first = len(self.names), len(list(self.ledger.history()))
        settings = {"tills": size, "quorum": size, "deadline": PATIENCE} | settings
        fixed = {"interval": 0, "central_epochs": 0}
        round_logic = Rounds(
            self.volunteers, Settings(Training(quantised=quantised), **settings | fixed)
        )
        self.volunteers.releasing, stop, began = releasing, threading.Event(), []
        stack = ExitStack()
        hub = stack.enter_context(open_hub(self.broker.folder, self.root / "state"))
        self.coordinator = coordinator = Coordinator(hub, self.ledger, round_logic)
        coordinator._all_current = lambda: len(began) > rounds

        def finished(history):
            if len(began) == len(history) - first:
                tills = coordinator._roster.tills.values()
                current = sum(
                    till.status.release == coordinator.tracks[0].stable.number for till in tills
                )
                if current < size and (releasing or not began):
                    return True
                began.append(time.perf_counter())
                before(len(began) - 1)
            return len(began) > rounds

        (limit := threading.Timer(3 * PATIENCE, stop.set)).start()
        try:
            while len(began) <= rounds and not stop.is_set():
                coordinator.run(stop, finished)
        finally:
            limit.cancel()
            stack.close()
        assert not stop.is_set(), coordinator.snapshot.doing
        return np.diff(began)

    def run_through_trouble(self, rounds, deadline):
        """Another fifth drops out in each round and returns in the next. The broker dies once."""
        away = []

        def trouble(number):
            if number == rounds // 2:
                self.broker.kill()
                self.broker.start()
            self.tell("start", away)
            away[:] = self.names[number % 5 :: 5]
            self.tell("stop", away)

        return self.run_tagged(rounds, trouble, quorum=len(self.names) // 2, deadline=deadline)[1:]

    def run_tagged(self, rounds, trouble=lambda _: None, **settings):
        """`trouble` is called in each round, once the first update is in.

        Returns each round's seconds and summary, and how many updates were lost or counted twice.
        """
        model, size = self.start.model, len(self.names)
        tagged = model.with_weights(model.weights | {"tags": np.zeros(size, np.float32)})
        self.ledger.set_progress(tagged.to_bytes(), {})
        first, troubles = len(list(self.ledger.history())), []
        self.volunteers.tags = [tagged.weights["tags"]]

        def midway(number):
            def under_way():
                with closing(Ledger(self.root / "state")) as ledger:
                    return ledger.outcomes() or len(list(ledger.history())) > first + number

            eventually(under_way, PATIENCE)
            trouble(number)

        def before(number):
            if troubles:
                troubles[-1].join()
            if number < rounds:
                troubles.append(threading.Thread(target=midway, args=[number]))
                troubles[-1].start()

        seconds = self.run(rounds, before=before, **settings)
        summaries = list(self.ledger.history())[first:]
        return seconds, summaries, self._miscounted([s for s in summaries if s.completed])

    def _miscounted(self, summaries):
        """By the weights, by the ledger and by the tills' confirmations, which must all agree."""
        wrong = 0
        for summary, step in zip(summaries, np.diff(self.volunteers.tags, axis=0), strict=True):
            for name, times in zip(self.names, step * summary.accepted / TAG, strict=True):
                accepted = summary.outcomes.get(name) is Outcome.ACCEPTED
                confirmations = self.root / name / "confirmations"
                told = (
                    confirmations.exists() and f"{summary.id} accepted" in confirmations.read_text()
                )
                wrong += abs(times - accepted) > 0.01 or told > accepted
        return wrong
