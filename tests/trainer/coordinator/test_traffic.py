"""What crosses the broker, and how fast."""

import threading
import time
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from msgspec.structs import replace

from broker.protocol.brokers import Broker
from broker.protocol.credentials import load_endpoint, load_identity, save_credentials
from broker.protocol.link import Link
from broker.protocol.topics import Topics
from edge_agent.federation.changes import change_between
from tests.helpers.rig import Prepared, Rig
from tests.helpers.support import eventually
from trainer.coordinator.round_model import RoundModel

TOPICS = Topics("local")


class Watching(Prepared):
    def __init__(self):
        super().__init__()
        self.given = []

    def train(self, model, training, cancelled):
        self.given.append(np.concatenate([t.ravel() for _, t in sorted(model.weights.items())]))
        return super().train(model, training, cancelled)


@pytest.fixture
def rig(broker, tmp_path, starter):
    with Rig(broker, tmp_path, starter) as rig:
        yield rig


@pytest.fixture
def sent():
    """Every message that any link publishes, as its topic and size."""
    messages, publish = [], Link.publish

    def noting(link, topic, payload, retain=False):
        if link.connection:
            messages.append((topic, len(payload)))
        publish(link, topic, payload, retain)

    with patch.object(Link, "publish", noting):
        yield messages


def test_a_model_goes_out_once_as_a_change_and_every_till_gets_the_same(rig, sent):
    tasks = {name: Watching() for name in ("a", "b.1", "c")}
    rig.coordinate(3, rounds=3, gate=lambda *_: "closed")
    for name, task in tasks.items():
        rig.agent(name, task)
    assert rig.round(3).accepted == 3
    given = [task.given for task in tasks.values()]
    assert all(np.array_equal(given[0], other) for other in given)
    assert not np.array_equal(given[0][1], given[0][2])

    whole = sum(tensor.nbytes for tensor in rig.start.model.weights.values())
    chunks = [(t, size) for t, size in sent if t.endswith("chunk") and "/from/" not in t]
    for topic, size in chunks[-2:]:  # those before are of the first release
        assert topic == TOPICS.to_all("chunk")
        assert whole / 8 < size < whole / 4


def test_rounding_does_not_pile_up_and_another_model_goes_whole(starter):
    rng, model, chunk_bytes = np.random.default_rng(0), starter.model, 48 * 1024
    name = max(model.weights, key=lambda name: model.weights[name].size)
    sent = RoundModel(model, chunk_bytes)
    for _ in range(30):
        step = rng.normal(0, 1e-3, model.weights[name].shape).astype("f")
        model = model.with_weights(model.weights | {name: model.weights[name] + step})
        sent = RoundModel(model, chunk_bytes, sent)
    error = np.linalg.norm(sent.model.weights[name] - model.weights[name])
    assert 0 < error < 0.15 * np.linalg.norm(step)
    assert not change_between(model, model.with_weights({n: -t for n, t in model.weights.items()}))


def test_rounds_do_not_disturb_a_till_that_is_not_invited(rig, sent):
    idle = Prepared()
    idle.ready = lambda: False
    rig.agent("idle", idle, heartbeat=600)
    rig.coordinate(1, rounds=3, gate=lambda *_: "closed")
    rig.wait_for_release(1)
    rig.agent("busy", Prepared())
    rig.round(3)
    count = Counter(topic for topic, _ in sent)
    assert count[TOPICS.to_till("idle", "orders")] <= count[TOPICS.from_till("idle", "status")]


def test_a_hub_that_gets_no_retained_statuses_calls_the_roll(rig):
    with patch.object(Link, "publish") as lost:
        rig.agent("a", Prepared(), heartbeat=600)
        eventually(lambda: lost.call_count >= 2)  # before it has connected, and after
    rig.coordinate(1)
    assert rig.round(1).accepted == 1


@pytest.mark.parametrize("kind", [Broker.AWS, Broker.AZURE])
def test_a_link_keeps_to_its_brokers_limits(broker, kind):
    path, began = broker.folder.credentials, time.monotonic()
    save_credentials(path, replace(load_endpoint(path), broker=kind), load_identity(path))
    with Link(path, TOPICS.from_any_till) as link:
        eventually(lambda: link.connection)
        with pytest.raises(ValueError, match="over the limit"):
            link.publish(TOPICS.to_all("chunk"), bytes(64 * 1024))
        for _ in range(6):
            link.publish(TOPICS.to_all("chunk"), bytes(51_200))
        eventually(lambda: not link.backlog)
    assert time.monotonic() - began > 5 * 51_200 / kind.limits.bytes_per_second


def test_a_round_outlasts_a_broker_that_is_away_for_longer_than_its_deadline(rig):
    task = Prepared(hold=threading.Event())
    rig.agent("a", task)
    rig.coordinate(1, deadline=600)
    eventually(lambda: task.made)
    rig.broker.kill()
    eventually(lambda: not rig.coordinator.snapshot.connected)
    collector = rig.coordinator.tracks[0].collector
    collector._deadline = time.monotonic() + 0.5
    time.sleep(0.8)
    task.hold.set()
    rig.broker.start()
    assert rig.round(1).accepted == 1
