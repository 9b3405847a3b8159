"""Bad messages, bad tills and bad backups, on Mosquitto."""

import dataclasses
import shutil
import threading
import time
from contextlib import closing
from itertools import cycle

import apsw
import numpy as np
import pytest
from msgspec.structs import replace

from broker.fleet import authority
from broker.protocol.credentials import load_identity
from broker.protocol.link import Link
from broker.protocol.messages import Offer, Orders, Status, Want, decode
from broker.protocol.signing import Envelope, sign
from broker.protocol.topics import Topics
from broker.protocol.transfer import Upload
from broker.protocol.updates import Update, encode_update, quantise_update, seal_answer
from edge_agent.federation.membership import Membership
from edge_agent.federation.report import fleet_report
from edge_agent.release.file import Release
from edge_agent.till.models import installed_path
from tests.helpers.rig import Prepared, assert_works
from tests.helpers.support import eventually
from trainer.coordinator.signed_link import SignedLink


def test_chunks_and_messages_that_are_dropped_repeated_and_reordered(rig, monkeypatch):
    publish, held, fates = Link.publish, {}, set()
    # In turn, so that even a round's few chunks meet every fate.
    turns = [cycle(["dropped", "repeated", "reordered", *["fine"] * 4]) for _ in range(2)]

    def unreliable(link, topic, *message, **options):
        fate = next(turns[topic.endswith("chunk")])
        fates.add((topic.endswith("chunk"), fate))
        late = held.pop(link, None)
        if fate == "reordered":
            held[link] = topic, *message
        for _ in range({"fine": 1, "repeated": 2}.get(fate, 0)):
            publish(link, topic, *message, **options)
        if late:
            publish(link, *late)

    monkeypatch.setattr(Link, "publish", unreliable)
    tasks = [Prepared(10), Prepared(30), Prepared(50)]
    for name, task in zip("abc", tasks, strict=True):
        rig.agent(name, task)
    rig.coordinate(3)
    rig.wait_for_release(2)
    rig.assert_fedavg(1, 2, [task.made[0] for task in tasks])
    assert len(fates) == 8


def test_bad_updates_are_refused_by_name_and_the_round_goes_on(rig):
    spoilers = {
        "accepted": lambda delta: delta,
        "misshapen": lambda delta: {name: t.ravel() for name, t in delta.items()},
        "oversize": lambda delta: delta | {"extra": np.zeros(10**6, "f")},
        "not-finite": lambda delta: {name: t * np.nan for name, t in delta.items()},
        "over-norm": lambda delta: {name: t * 1000 for name, t in delta.items()},
        "declined": lambda delta: 1 / 0,
    }
    tasks = {name: Prepared(spoil=spoil) for name, spoil in spoilers.items()}
    with rig.coordinate(6, quorum=1, rounds=0):
        for name, task in tasks.items():
            rig.agent(name, task)
        eventually(lambda: rig.coordinator.snapshot.tills["ready"] == 6)
    rig.coordinate(6, quorum=1)
    assert rig.round(1).outcomes == {name: name for name in tasks}
    rig.wait_for_release(2)
    rig.assert_fedavg(1, 2, tasks["accepted"].made)


class Puppet:
    """A till that says whatever the test tells it to."""

    def __init__(self, rig, name):
        authority.add_till(rig.broker.folder, name, rig.root / name)
        self.name, self.key = name, load_identity(rig.root / name).key
        self.link = rig.enter_context(Link(rig.root / name, Topics("local").to_till(name, "+")))
        self.status = Status("f" * 16, 1, 0, ready=True)

    def say(self, channel, payload):
        self.link.publish(Topics("local").from_till(self.name, channel), payload)

    def until(self, wanted, round=None, upload=None):
        """Offer `upload` again and again, until the orders are as `wanted`."""

        def attempt():
            offer = Offer(round.id, upload.blob) if upload else None
            self.status = replace(self.status, sequence=self.status.sequence + 1, offer=offer)
            self.say(
                "status",
                sign(Topics("local").from_till(self.name, "status"), self.status, self.key),
            )
            while message := self.link.receive(0.2):
                body = decode(message[1], Envelope).body
                if message[0].endswith("want"):
                    for chunk in upload.answer(decode(body, Want)):
                        self.say("chunk", chunk)
                elif (orders := decode(body, Orders)).rank[1] == self.status.sequence and wanted(
                    orders
                ):
                    return orders
            return None

        return eventually(attempt)


def test_repeated_late_and_unreadable_updates_count_once_or_not_at_all(rig):
    hold = threading.Event()
    rig.agent("slow", Prepared(hold=hold))
    twice, garbled = Puppet(rig, "twice"), Puppet(rig, "garbled")
    rig.coordinate(3, deadline=60)
    garbled.until(lambda orders: True)
    round = twice.until(lambda orders: orders.round).round
    update = Prepared(30).train(rig.start.model, None, None).update
    first, second = (
        Upload(seal_answer(encode_update(Update(update.delta, n)), round, "twice"))
        for n in (30, 900)
    )
    for upload in (first, first, second):
        assert (
            twice.until(lambda orders: orders.confirmation, round, upload).confirmation.outcome
            == "accepted"
        )
    for junk in (b"\xc1", b"\x91" * 9999, bytes(99)):
        garbled.say("status", junk)
        garbled.say("chunk", junk)
    assert (
        garbled.until(lambda o: o.confirmation, round, first).confirmation.outcome == "unreadable"
    )
    hold.set()
    assert rig.round(1).accepted == 2
    assert not rig.round(1).completed


def test_a_late_update_gets_a_receipt_that_says_so(rig):
    hold = threading.Event()
    rig.agent("prompt", prompt := Prepared(hold=hold))
    tardy = Puppet(rig, "tardy")
    with rig.coordinate(2, rounds=0):
        tardy.until(lambda orders: True)
        rig.wait_for_release(1)
    hold.set()
    rig.coordinate(2, quorum=1, deadline=4)
    round = tardy.until(lambda orders: orders.round).round
    assert rig.round(1).outcomes == {"prompt": "accepted"}
    late = Upload(seal_answer(encode_update(prompt.made[0]), round, "tardy"))
    assert (
        tardy.until(lambda orders: orders.confirmation, round, late).confirmation.outcome == "late"
    )
    rig.assert_fedavg(1, 2, prompt.made)


def test_a_release_with_a_wrong_signature_is_ignored(rig, monkeypatch, caplog):
    impostor = load_identity(authority.create_fleet(rig.root / "other").signer)
    rig.agent("a", task := Prepared())
    with monkeypatch.context() as patch:
        patch.setattr(SignedLink, "_signer", lambda self: impostor)
        rig.coordinate(1)
        eventually(lambda: "not signed by this fleet's signing key" in caplog.text)
        time.sleep(1)
        assert (installed_path(rig.till("a").home, "pen").exists(), task.made) == (False, [])
        assert_works(rig.till("a"))
    rig.wait_for_release(2)


def test_a_release_that_fails_its_self_test_leaves_the_old_one(rig, caplog):
    def blind(model):
        return model.with_weights({n: t * ("bias" in n) for n, t in model.weights.items()})

    appraise = rig.volunteers.appraise
    rig.coordinate(1)
    rig.volunteers.appraise = lambda model: dataclasses.replace(
        appraise(model), release=Release(blind(model), rig.start.manifest).to_bytes()
    )
    rig.agent("a", Prepared())
    eventually(lambda: rig.coordinator.snapshot.tills["troubled"])
    assert "refused release 2, and kept the present model: the self-test failed" in caplog.text
    eventually(lambda: "refused" in (fleet_report(rig.till("a").home, "pen")["problem"] or ""))
    rig.wait_for_release(1)


def test_cloned_tills_are_noticed_and_left_out_of_rounds(rig, caplog):
    rig.till("twin")
    shutil.copytree(rig.root / "twin/fleet", rig.root / "copy/fleet")
    for name in ("twin", "copy"):
        rig.agent(name, Prepared())
    rig.coordinate(2)
    eventually(lambda: "two tills share the identity twin" in caplog.text)
    rig.agent("a", first := Prepared(20))
    eventually(lambda: "1 of 2 tills are ready; 2 are online" in rig.coordinator.snapshot.doing)
    rig.agent("b", second := Prepared(30))
    assert rig.round(1).outcomes == {"a": "accepted", "b": "accepted"}
    rig.assert_fedavg(1, 2, first.made + second.made)


def test_a_clone_that_appears_during_a_round_counts_once(rig):
    rig.agent("slow", slow := Prepared(10, hold=(hold := threading.Event())))
    twin = Puppet(rig, "twin")
    rig.coordinate(2, deadline=60)
    round = twin.until(lambda orders: orders.round).round
    updates = [Prepared(count).train(rig.start.model, None, None).update for count in (20, 30)]
    for instance, update in zip("ab", updates, strict=True):
        twin.status = replace(twin.status, instance=instance * 16)
        upload = Upload(seal_answer(quantise_update(update, 2)[0], round, "twin"))
        assert (
            twin.until(lambda o: o.confirmation, round, upload).confirmation.outcome == "accepted"
        )
    hold.set()
    assert rig.round(1).accepted == 2
    rig.assert_fedavg(1, 2, [*slow.made, updates[0]])


def test_a_revoked_till_is_ignored_even_if_the_broker_still_lets_it_in(rig, caplog):
    rig.agent("a", Prepared())
    rig.coordinate(2)
    eventually(lambda: rig.coordinator.snapshot.tills["ready"] == 1)
    rig.broker.folder.till("a").unlink()
    eventually(lambda: rig.coordinator.snapshot.ignored)
    for name in "bc":
        rig.agent(name, Prepared())
    assert rig.round(1).outcomes == {"b": "accepted", "c": "accepted"}
    assert rig.coordinator.snapshot.tills["online"] == 2


def copy_database(source, target):
    with target.backup("main", source, "main") as copying:
        copying.step()


@pytest.mark.parametrize("mid_round", [False, True])
def test_a_coordinator_restored_from_a_backup_moves_no_till_backwards(rig, caplog, mid_round):
    hold = threading.Event()
    rig.agent("a", task := Prepared(hold=hold))
    live = rig.enter_context(closing(apsw.Connection(str(rig.ledger.path))))
    backup = rig.enter_context(closing(apsw.Connection(":memory:")))
    with rig.coordinate(1, rounds=int(mid_round)):
        eventually(lambda: task.made or not mid_round)
        copy_database(live, backup)
    hold.set()
    with rig.coordinate(1, rounds=2):
        rig.wait_for_release(3)
    newest = rig.release(3).name

    copy_database(backup, live)
    hold.clear()
    rig.coordinate(1)
    eventually(
        lambda: (
            "restored from a backup" in caplog.text and rig.coordinator.snapshot.tills["troubled"]
        )
    )
    assert rig.till("a").models.get().release.name == newest
    assert Membership(rig.till("a").home).memory.release == 3
    hold.set()
    rig.wait_for_release(4)
    rig.assert_fedavg(1, 4, task.made[-1:])
