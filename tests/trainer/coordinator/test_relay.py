"""The relay on Mosquitto."""

import json
import re
import urllib.request
from contextlib import closing
from threading import Event
from unittest.mock import patch

import psutil

from broker.fleet.authority import move_till, revoke_till
from broker.fleet.local import free_port
from broker.protocol.messages import Orders, decode
from broker.protocol.sharing import Fate
from tests.helpers.hubs import hub_process, running_hub
from tests.helpers.rig import Prepared
from tests.helpers.sharers import Sharer, Wire
from tests.helpers.support import eventually, run
from trainer.coordinator.backup import back_up
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.sharing.answers import Answers


def test_a_record_reaches_the_group_and_nobody_else(broker, tmp_path):
    one, two = (Sharer(broker.folder, name, "north").adopt() for name in ("one", "two"))
    far = Sharer(broker.folder, "far", "south").adopt()
    with running_hub(broker.folder, tmp_path / "state"), Wire(one), Wire(two) as wire:
        with Wire(far) as far_wire:
            assert wire.nudged()
            assert far_wire.nudged()
            assert (two.holds(), far.holds()) == ([], [])
            long = one.record("enrolment", "ann", bytes(300_000))
            assert one.send(long) == [Fate.KEPT]
            assert wire.nudged()
            assert (two.holds(), far.holds()) == ([long.record], [])

            move_till(broker.folder, "far", "north")
            assert far_wire.nudged()
            assert far.sync().admission
            assert far.adopt().holds() == [long.record]
        revoke_till(broker.folder, "far")
        assert wire.nudged()
        assert two.sync().admission == broker.folder.admission("two").read_bytes()


def test_the_command_with_no_model_and_the_operators_view_of_it(broker, tmp_path):
    state, port = tmp_path / "state", free_port()
    till, old = (Sharer(broker.folder, name, "north").adopt() for name in ("till", "old"))

    def trainer(*words):
        return run("tillsign-trainer", *words, "--fleet", broker.folder.root, "--state", state)

    def figures():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            return answer.read().decode()

    options = "--max-changes", 1, "--metrics-port", port
    erasures = [till.record("erasure", name) for name in ("ann", "bob")]
    with Wire(till) as wire, Wire(old, shares=False) as old_wire:
        with hub_process(broker.folder, state, *options) as hub:
            assert till.send(*erasures, waiting=1) == [Fate.KEPT, Fate.HELD]
            till.sync(waiting=1)
            eventually(lambda: 'group_tills_to_upgrade{group="north"} 1' in figures())
            assert 'group_tills_held{group="north"} 1' in figures()
            assert "torch" not in " ".join(m.path for m in psutil.Process(hub.pid).memory_maps())
            assert re.search(
                r"old +1 +1 +never +needs an upgrade\n.*till +0 +0 .*held: 1 changes wait",
                trainer("groups").stdout,
            )
            assert decode(wire.orders[0], Orders).grant is None
            assert not old_wire.nudged(0.2)

            wire.hear(lambda _: False, 0.1)
            assert trainer("groups", "allow", "till", 1).returncode == 0
            assert wire.nudged()
            assert till.send(erasures[1]) == [Fate.KEPT]
        listed = trainer("groups", "erasures", till.subject(erasures[0]), "--json")
        assert json.loads(listed.stdout)["erasures"][0]["unconfirmed"] == ["old"]
        assert listed.returncode == 1
        with running_hub(broker.folder, state):  # after a kill
            assert till.holds() == [erasure.record for erasure in erasures]


def test_a_hub_gains_a_model_and_relays_while_it_judges_a_round(rig, tmp_path):
    till, judging, done = Sharer(rig.broker.folder, "till", "g").adopt(), Event(), Event()
    first, second = (till.record("visit", n) for n in "ab")

    def gate(*_):
        judging.set()
        done.wait(60)

    rig.enter_context(Wire(till))
    with running_hub(rig.broker.folder, rig.root / "state"):
        till.send(first)
    rig.agent("a", Prepared())
    with rig.coordinate(1, gate=gate):
        assert judging.wait(60)
        till.send(second)
        assert till.holds() == [first.record, second.record]
        assert not list(rig.ledger.history())
        back_up(rig.root / "state", tmp_path / "copy")
        done.set()
        rig.wait_for_release(2, "a")
    with closing(Ledger(tmp_path / "copy")) as copy:
        assert (len(copy.releases()), copy.open_round(), list(copy.updates())) == (1, None, [])

    rig.agent("b", Prepared())
    with running_hub(rig.broker.folder, rig.root / "state"):  # no rounds, but the release goes out
        rig.wait_for_release(2, "b")


def test_a_till_that_floods_the_hub_loses_its_turn(broker, tmp_path):
    loud, quiet = (Sharer(broker.folder, name, "g").adopt() for name in ("loud", "quiet"))
    served, go, answer = [], Event(), Answers.answer

    def slowly(self, till, sync):
        served.append(till.name)
        go.wait(60)
        return answer(self, till, sync)

    with (
        patch.object(Answers, "answer", slowly),
        running_hub(broker.folder, tmp_path / "state") as hub,
        Wire(loud) as flood,
        Wire(quiet) as wire,
    ):
        eventually(lambda: flood.post(loud.request()) or served)
        for _ in range(200):
            flood.post(loud.request())
        eventually(lambda: not flood.link.backlog)
        wire.post(quiet.request())
        wire.report()  # the hub hears this after all of the above
        eventually(lambda: (heard := hub.roster.tills.get("quiet")) and heard.status.sequence == 2)
        go.set()
        eventually(lambda: "quiet" in served)
        assert served == ["loud", "quiet"]
        assert loud.sync().head
