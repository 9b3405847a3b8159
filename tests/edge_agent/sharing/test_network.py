"""Groups on Mosquitto."""

import numpy as np

from broker.fleet import mosquitto
from broker.protocol.link import Link
from edge_agent import Verifier
from edge_agent.federation.agent import Agent
from edge_agent.federation.task import CustomerTask
from edge_agent.store.captures import Role
from edge_agent.store.codec import pack_capture
from edge_agent.store.packing import pack
from tests.helpers.chains import admit
from tests.helpers.chaos import FAULTS, Chaos
from tests.helpers.hubs import running_hub
from tests.helpers.rig import running
from tests.helpers.stores import captures, names
from tests.helpers.support import eventually, require, writer

CUSTOMER, CONSENT, ANN = "customer-4711", "signed form 0815", writer(1).genuine


def secrets_of(till):
    """Short stretches of everything personal, in each form that the till holds it."""
    enrolment = till.store.customers.find(CUSTOMER)
    template = till.store.templates.get(
        enrolment, enrolment.record.kind, till.models.get().release.name
    )
    found = [traced.data for traced in till.store.traces.of(enrolment.owner)]
    found += [embedding.astype("<f4").tobytes() for embedding in template.embeddings]
    for signature in captures(till, CUSTOMER, Role.REFERENCE):
        found += [pack_capture(signature), pack(signature.xy[:, 0])]
        found += [
            signature.xy.astype(form).tobytes() for form in (np.float64, np.float32, np.int16)
        ]
    return [CUSTOMER.encode(), CONSENT.encode(), *(data[40:72] for data in found)]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_neither_the_traffic_nor_the_hub_holds_anything_personal(broker, tmp_path, monkeypatch):
    traffic, publish, state = [], Link.publish, tmp_path / "state"

    def record(link, topic, payload, **options):
        traffic.append(topic.encode() + payload)
        publish(link, topic, payload, **options)

    monkeypatch.setattr(Link, "publish", record)
    for name in "ab":
        admit(broker.folder, tmp_path / name, "north")
    with (
        Verifier(tmp_path / "a") as a,
        Verifier(tmp_path / "b") as b,
        running_hub(broker.folder, state),
        running(Agent(a, CustomerTask(a.store)).run),
        running(Agent(b, CustomerTask(b.store)).run),
    ):
        a.enrol(CUSTOMER, ANN[:5], consent=CONSENT)
        eventually(lambda: names(b))
        assert b.verify(CUSTOMER, ANN[6]).decision == "accept"
        eventually(lambda: len(a.store.traces.of(a.store.customers.owner(CUSTOMER))) == 6)
        assert "replay" in a.verify(CUSTOMER, ANN[6]).reasons[0]

        sealed = [data[900:932] for (data,) in b.store.database.query("SELECT data FROM shared")]
        keys = [b.store.sharing.group.naming, *b.store.sharing.group.sealing.values()]
        for seen in (b"".join(traffic), on_disk(state)):
            assert any(part in seen for part in sealed)
            assert not any(secret in seen for secret in secrets_of(a) + keys)

        b.erase(CUSTOMER)
        for folder in (state, a.home, b.home):
            eventually(lambda folder=folder: not any(part in on_disk(folder) for part in sealed))
        assert names(a) == []


def test_the_tills_agree_after_partitions_kills_and_wrong_clocks(tmp_path):
    require(mosquitto.find_program(), "Mosquitto")
    with Chaos(tmp_path, tills=4, seed=0) as chaos:
        chaos.run(operations=210, customers=30, fault_every=30)
        counts = chaos.outcome(patience=120)
    assert set(chaos.faults) == set(FAULTS)
    assert [counts[fault] for fault in ("unequal", "lost", "returned", "wrong")] == [0, 0, 0, 0]
    assert counts["acknowledged"] > 200
    assert counts["customers"] > 5
