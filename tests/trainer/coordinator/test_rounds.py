import dataclasses
import json
import threading
import urllib.request

import numpy as np
import pytest

from broker.fleet import authority, mosquitto
from broker.fleet.folder import load_certificate
from broker.fleet.local import free_port
from broker.protocol.credentials import serial_of
from broker.protocol.link import Link
from broker.protocol.messages import Orders, Status, Training, Want, decode
from broker.protocol.signing import Envelope
from broker.protocol.topics import parse_topic
from broker.support.errors import TillsignError
from edge_agent import Verifier
from edge_agent.federation.membership import Membership
from edge_agent.federation.task import CustomerTask
from edge_agent.till.models import installed_path
from tests.helpers.rig import Prepared, running
from tests.helpers.support import eventually, run, writer
from trainer.coordinator import monitor
from trainer.coordinator.collector import Collector
from trainer.coordinator.gate import objection
from trainer.coordinator.strategies.fedprox import FedProx
from trainer.corpus.synthetic import synthetic_writers
from trainer.simulation.fleet import set_up_till


@pytest.mark.parametrize("quantised", [True, False])
def test_a_round_over_mqtt_equals_fedavg_computed_directly(rig, quantised):
    tasks = [Prepared(count) for count in (10, 25, 70)]
    for number, task in enumerate(tasks):
        rig.agent(f"till-{number}", task)
    rig.coordinate(3, rounds=2, training=Training(quantised=quantised))
    rig.wait_for_release(3)
    for round in (0, 1):
        rig.assert_fedavg(round + 1, round + 2, [task.made[round] for task in tasks], quantised)
    assert list(rig.ledger.updates()) == []

    of_hub = monitor.HubMetrics(lambda: rig.coordinator.snapshot, list)
    monitor.serve_metrics("127.0.0.1", port := free_port(), of_hub)
    eventually(lambda: rig.coordinator.snapshot.tills_by_release == {3: 3})
    metrics = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    assert 'tillsign_updates_total{outcome="accepted"} 6.0' in metrics
    assert 'tillsign_tills{state="online"} 3.0' in metrics
    assert monitor.render(rig.coordinator.snapshot).renderables[-1].row_count == 2


def test_a_round_samples_tills_and_waits_for_its_quorum(rig):
    rig.coordinate(2)
    first = rig.agent("a", Prepared())
    eventually(lambda: "1 of 2 tills are ready" in rig.coordinator.snapshot.doing)
    first.close()
    eventually(lambda: rig.coordinator.snapshot.tills["offline"] == 1)
    for name in "abc":
        rig.agent(name, Prepared())
    assert (rig.round(1).invited, rig.round(1).accepted) == (2, 2)
    rig.wait_for_release(2)


def test_the_deadline_ends_a_round_and_too_few_updates_abandon_it(rig):
    rig.agent("quick", Prepared())
    rig.agent("stuck", Prepared(hold=threading.Event()))
    rig.coordinate(2, deadline=3)
    assert not rig.round(1).completed
    assert "the quorum is 2" in rig.round(1).note
    assert len(rig.ledger.releases()) == 1


def test_the_gate_stops_an_update_that_ruins_the_model(rig):
    ruinous = Prepared(spoil=lambda delta: {name: 300 * t for name, t in delta.items()})
    rig.agent("a", ruinous)
    rig.coordinate(1, gate=objection, training=Training(max_norm=100))
    assert rig.round(1).note.startswith("not released")
    rig.wait_for_release(1)


@pytest.mark.parametrize(("worse_by", "goes_on"), [(0.02, True), (0.2, False)])
def test_a_worse_candidate_is_trained_further_only_if_it_is_close(rig, worse_by, goes_on):
    rig.coordinate(1, gate=objection)
    (start,) = rig.ledger.releases()
    rig.ledger.set_errors(
        1, start.errors | {"overall": start.errors["overall"] - worse_by}, start.basis
    )
    rig.agent("a", Prepared(spoil=lambda delta: {name: 0 * t for name, t in delta.items()}))
    assert rig.round(1).note.startswith("not released: its overall error")
    assert (rig.ledger.progress()[0] is not None) == goes_on
    rig.wait_for_release(1)


def test_canary_promotion_and_rollback(rig):
    def releases(*arguments):
        return run("tillsign-trainer", "releases", *arguments, "--state", rig.root / "state")

    rig.coordinate(2)
    releases("canary", "a")
    for name in "ab":
        rig.agent(name, Prepared())
    rig.wait_for_release(2, "a")
    rig.wait_for_release(1, "b")
    assert "canaries" in releases().stdout.splitlines()[2]
    releases("promote")
    rig.wait_for_release(2)
    assert "not waiting" in releases("promote", 1).stderr
    releases("rollback", 1)
    rig.wait_for_release(3)
    assert rig.release(3).name == rig.start.name
    assert rig.ledger.progress()[0] is None
    listed = json.loads(releases("--json").stdout)
    assert (listed["fleet"], [r["withdrawn"] for r in listed["releases"]]) == (
        3,
        [False, True, False],
    )


def test_renewal_reaches_a_running_fleet(rig):
    rig.agent("a", Prepared())
    rig.coordinate(1)
    rig.wait_for_release(2)
    home = rig.till("a").home
    generation = Membership(home).memory.generation
    authority.renew(rig.broker.folder)
    issued = serial_of(load_certificate(rig.broker.folder.till("a")))
    eventually(lambda: serial_of(Membership(home).identity.certificate) == issued)
    assert Membership(home).memory.generation > generation

    rig.broker.kill()
    rig.broker.start()
    installed_path(home, "pen").write_bytes(b"damaged meanwhile")
    eventually(lambda: installed_path(home, "pen").read_bytes() == rig.ledger.release_data(2))


def test_a_till_with_too_few_consenting_customers_is_not_invited(rig):
    till = rig.till("a", synthetic_writers(5, genuine=4, forged=0))
    till.set_training_consent("synthetic/synthetic-0-001", False)
    rig.agent("a", CustomerTask(till.store))
    rig.coordinate(1)
    rig.wait_for_release(1)
    assert (rig.coordinator.snapshot.tills["ready"], rig.ledger.open_round()) == (0, None)
    till.set_training_consent("synthetic/synthetic-0-001", True)
    assert rig.round(1).outcomes == {"a": "accepted"}


@pytest.mark.parametrize("withdraws", [False, True])
def test_an_update_waits_on_disk_unless_a_customer_withdraws(rig, monkeypatch, withdraws):
    till = rig.till("a", [writer(1), writer(2)])
    task = CustomerTask(till.store, min_customers=2)
    with monkeypatch.context() as patch:
        patch.setattr(Collector, "wants", lambda *_: ())
        rig.coordinate(1)
        with rig.agent("a", task):
            eventually(lambda: till.store.database.query("SELECT 1 FROM outbox"))
    if withdraws:
        till.erase("synthetic/synthetic-0-002")
    else:
        task.train = None  # what is on disk is sent, not made again
    rig.agent("a", task)
    assert rig.round(1).outcomes == {"a": "declined" if withdraws else "accepted"}
    eventually(lambda: not till.store.database.query("SELECT 1 FROM outbox"))


def test_no_stroke_embedding_or_customer_crosses_the_broker(rig):
    customers = {"a": [writer(1), writer(2)], "b": [writer(3), writer(4)]}
    tills = {name: rig.till(name, writers) for name, writers in customers.items()}
    authority.add_till(rig.broker.folder, "recorder", rig.root / "recorder")
    with (rig.broker.folder.broker / "acl").open("a") as acl:
        acl.write("\nuser recorder\ntopic read #\n")
    mosquitto.reload(rig.broker.folder, rig.broker.port)
    recorder, traffic = rig.enter_context(Link(rig.root / "recorder", "#")), []
    eventually(lambda: recorder.connection)

    def record(stop):
        while not stop.is_set():
            traffic.extend(filter(None, [recorder.receive(0.05)]))

    with running(record):
        rig.coordinate(2)
        for name, till in tills.items():
            rig.agent(name, CustomerTask(till.store, min_customers=2))
        rig.wait_for_release(2)

    everything = b"".join(topic.encode() + payload for topic, payload in traffic)
    assert rig.start.to_bytes()[1000:1064] in everything
    for name, writers in customers.items():
        for customer in writers:
            secrets = [
                customer.name.encode(),
                tills[name].store.customers.find(f"synthetic/{customer.name}").owner,
            ]
            for signature in customer.genuine:
                secrets += [
                    signature.xy[20:24].astype(t).tobytes() for t in ("f8", "f4", "i4", "i2")
                ]
            for embedding in tills[name].models.get().matcher.embed(customer.genuine, "pressure"):
                secrets.append(embedding[5].tobytes())
            assert not any(secret in everything for secret in secrets)

    # Nor is there anywhere to put one: all else is a fixed message, or ciphertext from a till.
    uploaded = b""
    for topic, payload in traffic:
        channel = parse_topic(topic)[1]
        if channel == "roll-call":
            assert not payload
        elif channel != "chunk":
            decode(
                decode(payload, Envelope).body,
                {"status": Status, "orders": Orders, "want": Want}[channel],
            )
        elif "/from/" in topic:
            uploaded += payload
    assert len(uploaded) > 2 * sum(t.size / 2 for t in rig.start.model.weights.values())
    shares = np.bincount(np.frombuffer(uploaded, np.uint8)) / len(uploaded)
    assert -(shares * np.log2(shares)).sum() > 7.99


@pytest.mark.parametrize("options", [[], ["--embedded", "--strategy", "fedprox"]])
def test_simulate(tmp_path, options):
    arguments = "simulate", "--agents", 2, "--rounds", 2, "--forgeries", "--json", "--out", tmp_path
    result = json.loads(run("tillsign-trainer", *arguments, *options).stdout)
    assert (result["rounds_completed"], result["updates_received"]) == (2, 4)
    assert 0 <= result["eer_after"] <= result["eer_before"] + 0.05
    assert result["rounds"][-1]["eer_trained"] != result["eer_before"]
    assert ">as released</text>" in (tmp_path / "rounds.html").read_text()


def test_the_volunteers_train_more_gently_than_the_tills(rig):
    asked = []
    rig.volunteers.train = lambda model, training, rng: asked.append(training) or model
    rig.agent("a", task := Prepared())
    rig.coordinate(
        1, training=Training(epochs=4, learning_rate=0.01), strategy=FedProx(), central_epochs=1
    )
    assert rig.round(1).completed
    assert asked == [Training(epochs=1, learning_rate=0.002)]
    assert task.asked == Training(epochs=4, learning_rate=0.01, proximal=0.1)


def test_a_simulated_till_copes_with_writers_whom_enrolment_refuses(tmp_path):
    def named(name, *signatures):
        return dataclasses.replace(writer(1), name=name, genuine=list(signatures), forged=[])

    mixed = named("mixed", *(writer(number).genuine[0] for number in range(1, 13)))
    fleet = authority.create_fleet(tmp_path / "fleet")
    set_up_till(fleet, tmp_path / "a", [writer(2), mixed, named("none")], forgeries=True)
    with Verifier(tmp_path / "a") as till:
        assert till.store.customers.count_consenting("pen") == 2
    with pytest.raises(TillsignError, match="could be enrolled"):
        set_up_till(fleet, tmp_path / "b", [named("none")], forgeries=True)


def test_a_till_trains_without_a_customer_whose_record_is_damaged(rig, caplog):
    store = rig.till("a", synthetic_writers(3, genuine=4, forged=0)).store
    store.database.query(
        "UPDATE captures SET sealed = zeroblob(99) WHERE id = (SELECT min(id) FROM captures)"
    )
    made = CustomerTask(store, min_customers=2).train(rig.start.model, Training(), lambda: False)
    assert (len(made.enrolments), made.update.count) == (2, 8)
    assert "a stored signature is unusable" in caplog.text
