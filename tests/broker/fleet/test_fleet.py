import json
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack
from unittest.mock import Mock, patch

import pytest
from msgspec.structs import replace

from broker.fleet import authority, mosquitto
from broker.fleet.folder import Folder
from broker.fleet.local import free_port
from broker.protocol.brokers import Broker
from broker.protocol.credentials import Endpoint, load_endpoint, load_identity, save_credentials
from broker.protocol.link import Link
from broker.protocol.topics import Topics
from broker.support.errors import FleetError
from tests.helpers.support import eventually, program, require, run

TOPICS = Topics("local")


@pytest.fixture
def connect(broker, tmp_path):
    with ExitStack() as stack:

        def connect(name, subscription, wait=True):
            path = broker.folder.credentials if name == "coordinator" else tmp_path / name
            if not path.exists():
                authority.add_till(broker.folder, name, path)
            link = stack.enter_context(Link(path, subscription))
            eventually(lambda: link.connection or not wait)
            return link

        yield connect


def heard(link, last):
    """Everything that arrives, up to the payload `last`."""
    payloads = []
    while last not in payloads:
        payloads.append(eventually(lambda: link.receive(1), 20)[1])
    return payloads


def test_a_till_reads_and_writes_only_its_own_topics(connect):
    coordinator = connect("coordinator", "#")
    a, b = connect("a", "#"), connect("b", "#")
    a.publish(TOPICS.from_till("b", "status"), b"as another till")
    a.publish(TOPICS.to_till("b", "orders"), b"as the coordinator")
    a.publish(TOPICS.from_till("a", "status"), b"own")
    assert heard(coordinator, b"own") == [b"own"]
    coordinator.publish(TOPICS.to_till("a", "orders"), b"for a")
    coordinator.publish(TOPICS.to_till("b", "orders"), b"for b")
    assert heard(b, b"for b") == [b"for b"]


def test_revoke_silences_a_connected_till_and_keeps_it_out(broker, connect):
    coordinator = connect("coordinator", "#")
    bad, good = connect("bad", "#"), connect("good", "#")
    assert run("tillsign-broker", "revoke", "bad", "--fleet", broker.folder.root).returncode == 0
    bad.publish(TOPICS.from_till("bad", "status"), b"revoked")
    coordinator.publish(TOPICS.to_till("bad", "orders"), b"secret")
    time.sleep(0.3)
    good.publish(TOPICS.from_till("good", "status"), b"fine")
    assert heard(coordinator, b"fine") == [b"fine"]
    assert not any(bad.receive(0.05) for _ in range(5))
    again = connect("bad", "#", wait=False)
    eventually(lambda: again.trouble)
    assert not again.connection
    assert "verify failed" in (broker.folder.broker / "log").read_text()


def test_an_expired_certificate_is_refused_and_named(connect, monkeypatch):
    monkeypatch.setattr("broker.fleet.certificates.DAYS", -1)
    link = connect("old", "#", wait=False)
    assert "certificate expired" in eventually(lambda: link.trouble)
    assert not link.connection


def test_a_client_without_a_certificate_is_refused(broker):
    context = ssl.create_default_context(cadata=load_endpoint(broker.folder.credentials).authority)
    with (
        socket.create_connection(("127.0.0.1", broker.port), 10) as plain,
        pytest.raises(ssl.SSLError, match=r"(?i)certificate.required"),
    ):
        context.wrap_socket(plain, server_hostname="127.0.0.1").recv(1)


def test_a_link_comes_back_after_its_network_thread_has_ended(connect, monkeypatch):
    monkeypatch.setattr("broker.protocol.link.KEEPALIVE", 2)
    link = connect("a", "#")
    first = link.connection
    with monkeypatch.context() as patched:
        patched.setattr("select.select", Mock(side_effect=ValueError))
        eventually(lambda: not link.connection, 20)
    eventually(lambda: link.connection > first)


def test_a_link_comes_back_and_refuses_what_would_block_it(broker, connect):
    link = connect("a", "#")
    first = link.connection
    broker.kill()
    broker.start()
    eventually(lambda: link.connection > first)
    with pytest.raises(ValueError, match="over the limit"):
        link.publish("topic", bytes(130_000))


@pytest.mark.parametrize("host", ["broker.example", "192.0.2.1", "localhost.example"])
def test_nothing_beyond_loopback_goes_without_tls(host):
    with pytest.raises(FleetError, match="needs TLS"):
        Endpoint("fleet", host, 1883, "", tls=False)


def test_names_cannot_reach_into_topics_lists_or_paths(tmp_path):
    fleet = authority.create_fleet(tmp_path / "fleet")
    for name in ("a/b", "#", "+", "../x", "a\n", "a\nuser b", "", "coordinator"):
        with pytest.raises(FleetError):
            authority.add_till(fleet, name, tmp_path / "out")
    assert fleet.till_names() == []


def test_a_stale_pid_file_gets_no_one_signalled(tmp_path):
    fleet = authority.create_fleet(tmp_path / "fleet")
    (fleet.broker / "mosquitto.pid").write_text(str(os.getpid()))
    assert mosquitto.running(fleet) is None


def test_the_commands_from_nothing_to_a_running_broker(tmp_path):
    require(mosquitto.find_program(), "Mosquitto")

    def command(name, *arguments):
        return run(name, *arguments, cwd=tmp_path)

    assert command("tillsign-broker", "init", "--port", free_port()).returncode == 0
    assert "not empty" in command("tillsign-broker", "init").stderr
    assert command("tillsign-broker", "add-device", "till-1").returncode == 0
    assert "--replace" in command("tillsign-broker", "add-device", "till-1", "--out", "x").stderr
    assert command("tillsign", "join", "till-1.credentials", "--home", "home").returncode == 0
    assert "not a tillsign cred" in command("tillsign", "join", __file__, "--home", "home").stderr
    for path in tmp_path.rglob("*"):
        if path.is_file() and b"PRIVATE KEY" in path.read_bytes():
            assert path.stat().st_mode & 0o077 == 0

    with patch("broker.fleet.certificates.DAYS", 100):
        authority.add_till(Folder(tmp_path / "fleet"), "ageing", tmp_path / "ageing")
    warned = command("tillsign-broker", "status")
    assert (warned.returncode, "warning: device ageing expires" in warned.stdout) == (1, True)
    with subprocess.Popen([program("tillsign-broker"), "run"], cwd=tmp_path) as process:
        try:
            eventually(lambda: mosquitto.running(Folder(tmp_path / "fleet")))
            assert "told to reload" in command("tillsign-broker", "renew").stdout
            status = json.loads(command("tillsign-broker", "status", "--json").stdout)
            assert (status["running"], status["warnings"]) == (True, [])
            with Link(tmp_path / "home/fleet/pen/device.credentials", "#") as link:
                eventually(lambda: link.connection)
        finally:
            process.terminate()


def test_a_change_during_a_reload_is_not_lost(broker, connect):
    coordinator = connect("coordinator", "#")
    with (broker.folder.broker / "acl").open("a") as acl:  # a list that takes long to load
        acl.writelines(f"\nuser old-{n}\ntopic read none\n" for n in range(12_000))
    mosquitto.running(broker.folder).send_signal(signal.SIGHUP)
    eventually(lambda: "Reloading" in (broker.folder.broker / "log").read_text())
    time.sleep(0.1)
    connect("new", "#").publish(TOPICS.from_till("new", "status"), b"admitted")
    assert heard(coordinator, b"admitted") == [b"admitted"]


def test_init_works_for_a_user_with_no_name(tmp_path, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 1_234_567)
    text = mosquitto.configuration(authority.create_fleet(tmp_path)).read_text()
    assert "\nuser " not in text
    assert f"acl_file {tmp_path.resolve()}/broker/acl" in text


@pytest.mark.parametrize("failure", ["raise OSError(28, 'No space')", "os._exit(9)"])
def test_an_init_that_fails_or_is_killed_leaves_nothing_in_the_way(tmp_path, failure):
    script = f"""
import os, pathlib, sys
from broker.fleet import authority, mosquitto
def fail(*_): {failure}
mosquitto.update_lists = fail
authority.create_fleet(pathlib.Path(sys.argv[1]))
"""
    ended = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True)
    assert ended.returncode == 9 or b"No space" in ended.stderr
    authority.create_fleet(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["authority", "broker", "coordinator"]


def test_every_root_of_a_broker_ca_bundle_is_trusted_and_no_key_is_copied(broker, tmp_path):
    """The running broker stands for a managed one. Its root comes last of 200."""
    other = authority.create_fleet(tmp_path / "other")
    bundle, endpoint = tmp_path / "bundle.pem", load_endpoint(broker.folder.credentials)
    bundle.write_text(other.authority.read_text() * 199 + endpoint.authority)
    managed = authority.create_fleet(tmp_path / "managed", broker_authority=bundle)
    authority.add_till(managed, "a", path := tmp_path / "a")
    roots = load_endpoint(path).broker_authority
    assert (roots.count("BEGIN CERTIFICATE"), "PRIVATE" in roots) == (200, False)
    identity = load_identity(broker.folder.credentials)
    save_credentials(path, replace(endpoint, broker_authority=roots), identity)
    with Link(path, "#") as link:
        eventually(lambda: link.connection, 20, lambda: link.trouble)

    for content, cause in ("no certificate", "not a list of cert"), (" " * 10**6, "is over"):
        bundle.write_text(content)
        with pytest.raises(FleetError, match=cause):
            authority.create_fleet(tmp_path / "refused", broker_authority=bundle)


def test_rabbitmq_gets_rules_that_keep_each_till_to_its_topics(tmp_path):
    """`tests/benchmarks/rabbit_rules.py` tries the same on a real node."""
    fleet = authority.create_fleet(tmp_path / "fleet", broker=Broker.RABBITMQ)
    for name in ("till", "till.4", "gone"):
        authority.add_till(fleet, name, tmp_path / name)
    authority.revoke_till(fleet, "gone")
    rules = json.loads((fleet.broker / "definitions.json").read_text())["topic_permissions"]

    def may(right, key):
        return {r["user"] for r in rules if re.search(r[right], f"tillsign.v1.fleet.{key}")}

    assert may("write", "from.till.4.status") == may("read", "to.till.4.*") == {"till.4"}
    assert may("read", "all.*") == {"till", "till.4"}
    assert may("write", "all.chunk") == may("read", "from.#") == {"coordinator"}
    assert not may("read", "to.till.#") | may("write", "from.till-4.status")
    assert not may("write", "from.gone.status")
