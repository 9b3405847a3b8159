"""RabbitMQ keeps each till to its own topics: pytest tests/benchmarks/rabbit_rules.py

It needs `rabbitmq-server` 4 on the PATH, which starts too slowly for the test suite.
"""

import time
from contextlib import ExitStack

import paho.mqtt.client as mqtt
import pytest

from broker.fleet import authority
from broker.protocol.credentials import load_endpoint, tls_context
from broker.protocol.link import Link
from broker.protocol.topics import Topics
from tests.helpers.rabbit import Cluster
from tests.helpers.support import eventually

TOPICS = Topics("my.fleet")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("rabbit") / "fleet", 1, TOPICS.fleet)
    for name in ("till", "till.4", "till-4", "stolen", "replaced"):
        authority.add_till(cluster.folder, name, cluster.folder.root / name)
    with cluster:
        yield cluster


@pytest.fixture
def connect(cluster):
    with ExitStack() as stack:

        def connect(name, subscription=None, file=None):
            subscription = subscription or TOPICS.to_till(name, "+")
            path = cluster.folder.root / (file or name)
            link = stack.enter_context(Link(path, subscription, also=TOPICS.to_all("+")))
            eventually(lambda: link.connection or link.trouble)
            return link

        yield connect


@pytest.fixture
def hub(cluster):
    with Link(cluster.folder.credentials, TOPICS.from_any_till) as link:
        eventually(lambda: link.connection)
        yield link


def next_message(link):
    return eventually(lambda: link.receive(1), 20)


def test_names_with_dots_are_heard_both_ways(hub, connect):
    till, chunk = connect("till.4"), bytes(hub.limits.message_bytes)
    till.publish(status := TOPICS.from_till("till.4", "status"), b"here", retain=True)
    assert next_message(hub) == (status, b"here")
    for topic in (TOPICS.to_till("till.4", "chunk"), TOPICS.to_all("chunk")):
        hub.publish(topic, chunk)
        assert next_message(till) == (topic, chunk)


@pytest.mark.parametrize("other", ["till.4/+", "till/#", "+/+"])
def test_a_till_cannot_listen_to_another(connect, other):
    assert not connect("till", f"{TOPICS.root}to/{other}").connection


@pytest.mark.parametrize(("name", "victim"), [("till", "till.4"), ("till.4", "till-4")])
def test_a_till_cannot_speak_as_another(hub, connect, name, victim):
    listener = connect(victim)
    for topic in (TOPICS.from_till(victim, "status"), TOPICS.to_all("chunk")):
        connect(name).publish(topic, b"false")
        time.sleep(0.5)
    listener.publish(TOPICS.from_till(victim, "status"), b"true")
    hub.publish(TOPICS.to_all("chunk"), b"true")
    assert next_message(hub)[1] == next_message(listener)[1] == b"true"


def test_a_till_cannot_take_the_coordinators_connection(cluster, hub):
    path = cluster.folder.root / "till"
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "CN=coordinator")
    client.tls_set_context(tls_context(path, load_endpoint(path)))
    client.connect("127.0.0.1", cluster.port)
    assert eventually(lambda: client.loop(0.2) != mqtt.MQTT_ERR_SUCCESS)
    assert hub.connection == 1


def test_an_import_admits_new_tills_and_shuts_out_revoked_and_replaced_ones(cluster, connect):
    folder, stolen = cluster.folder, connect("stolen")
    assert stolen.connection
    authority.revoke_till(folder, "stolen")
    authority.add_till(folder, "replaced", folder.root / "replacement", replace=True)
    authority.add_till(folder, "new", folder.root / "new")
    cluster.control("import_definitions", folder.broker / "definitions.json")
    cluster.control("close_all_user_connections", "stolen", "revoked")
    eventually(lambda: stolen.trouble)
    assert not connect("stolen").connection
    assert not connect("replaced").connection
    assert connect("replaced", file="replacement").connection
    assert connect("new").connection
