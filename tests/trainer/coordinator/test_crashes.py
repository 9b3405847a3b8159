"""Real processes on Mosquitto, killed at the worst moments."""

import os
import select
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, suppress

import pytest
from msgspec.structs import replace

from broker.protocol.credentials import load_endpoint, load_identity, save_credentials
from edge_agent import Verifier
from edge_agent.federation.membership import credentials_path
from edge_agent.release.file import load_release
from edge_agent.till.models import installed_path
from tests.helpers.rig import Prepared, assert_works
from tests.helpers.support import eventually, program, require, writer
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rollout import targets
from trainer.corpus.synthetic import save_corpus, synthetic_writers
from trainer.simulation.fleet import agent_process, set_up_till

OPTIONS = "--min-customers=1", "--heartbeat=0.5", "--device=cpu"
HALF_A_TRANSFER = 70_000


class Valve:
    """A relay to the broker that stalls one direction, part of the way through a transfer."""

    def __init__(self, port, direction):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.target, self.direction = self.listener.getsockname()[1], port, direction
        self.stalled, self.open = threading.Event(), threading.Event()
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.open.set()
        self.listener.close()

    def accept(self):
        with suppress(OSError):
            while till := self.listener.accept()[0]:
                threading.Thread(target=self.relay, args=(till,), daemon=True).start()

    def relay(self, till):
        passed = 0
        with (
            suppress(OSError),
            till,
            socket.create_connection(("127.0.0.1", self.target)) as broker,
        ):
            while True:
                source = select.select([till, broker], [], [])[0][0]
                if not (data := source.recv(8192)):
                    return
                passed += len(data) * (source is (till if self.direction == "upload" else broker))
                if self.direction and passed > HALF_A_TRANSFER:
                    self.stalled.set()
                    self.open.wait()
                (broker if source is till else till).sendall(data)


@pytest.mark.parametrize("moment", ["download", "training", "upload"])
@pytest.mark.parametrize("victim", ["broker", "coordinator", "agent"])
def test_a_kill_loses_nothing(broker, tmp_path, starter, victim, moment):
    save_corpus(synthetic_writers(4, seed=1, genuine=6, forged=2), tmp_path / "volunteers")
    starter.save(tmp_path / "start")
    homes = [tmp_path / "hit", tmp_path / "spared"]
    for number, home in enumerate(homes):
        set_up_till(broker.folder, home, [writer(number + 1)], forgeries=True)
    command = [program("tillsign-trainer"), "coordinate", "--fleet", broker.folder.root]
    command += ["--corpus=volunteers", "--model=start", "--state=state", "--rounds=1"]
    command += ["--metrics-port=0", "--quorum=2", "--devices=2"]
    command += {"training": ["--epochs=12"], "upload": ["--no-quantise"]}.get(moment, [])

    with ExitStack() as stack:

        def coordinator():
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        valve = stack.enter_context(closing(Valve(broker.port, moment != "training" and moment)))
        path = credentials_path(homes[0])
        save_credentials(path, replace(load_endpoint(path), port=valve.port), load_identity(path))
        agent, _ = [stack.enter_context(agent_process(home, *OPTIONS)) for home in homes]
        coordinating = coordinator()
        if moment == "training":
            eventually(lambda: "training for round" in (homes[0] / "agent.log").read_text())
        else:
            assert valve.stalled.wait(60)
        ledger = stack.enter_context(closing(Ledger(tmp_path / "state")))
        round = eventually(ledger.open_round)
        assert "hit" not in ledger.outcomes()

        if victim == "broker":
            broker.kill()
            broker.start()
        elif victim == "coordinator":
            coordinating.kill()
            coordinating = coordinator()
        else:
            agent.kill()
            log = homes[0] / "agent.log"
            connections = log.read_text().count("connected to")
            stack.enter_context(agent_process(homes[0], *OPTIONS))
            # A coordinator that has run its rounds does not wait for a till that is away.
            eventually(lambda: log.read_text().count("connected to") > connections)
        with Verifier(homes[0]) as till:
            assert_works(till)
        valve.open.set()

        assert coordinating.wait(120) == 0
        (summary,) = ledger.history()
        assert (summary.id, summary.outcomes) == (
            round.id,
            {"hit": "accepted", "spared": "accepted"},
        )
        for home in homes:
            assert load_release(installed_path(home, "pen")).name == targets(ledger)[0].name
            with Verifier(home) as till:
                assert_works(till)


@pytest.mark.parametrize("clock", ["1971-01-01", "+400 days", "+10 years"])
def test_a_till_with_a_wrong_clock_takes_part_or_says_why(rig, clock):
    require(shutil.which("faketime"), "faketime")
    till = rig.till("a", [writer(1)])
    rig.coordinate(1)
    ask = ["faketime", "--exclude-monotonic", clock, "env", "-0"]
    faked = subprocess.run(ask, capture_output=True, text=True, check=True).stdout.split("\0")
    settings = dict(entry.split("=", 1) for entry in faked if entry)
    with pytest.MonkeyPatch.context() as patch:
        for name in settings.keys() - os.environ.keys() - {"FAKETIME_SHARED"}:
            patch.setenv(name, settings[name])
        rig.enter_context(agent_process(till.home, *OPTIONS))
    if clock == "+10 years":
        eventually(lambda: "this machine's clock says" in (till.home / "agent.log").read_text())
        assert_works(till)
    else:
        rig.wait_for_release(2)


def test_a_till_verifies_while_the_broker_is_gone(rig, caplog):
    rig.agent("a", Prepared())
    rig.coordinate(1)
    rig.wait_for_release(2)
    rig.broker.kill()
    eventually(lambda: "cannot reach the broker" in caplog.text)
    rig.wait_for_release(2)
