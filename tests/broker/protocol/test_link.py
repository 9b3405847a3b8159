"""A link to a real broker, through a relay that loses the broker's acknowledgements."""

import select
import socket
import threading
from contextlib import closing, suppress

import pytest
from msgspec.structs import replace

from broker.fleet.local import LocalBroker
from broker.protocol.brokers import Limits
from broker.protocol.credentials import load_endpoint, load_identity, save_credentials
from broker.protocol.link import Link
from tests.helpers.support import eventually

CONNACK, PUBACK, SUBACK = 2, 4, 9
IN_FLIGHT = Limits().in_flight


class LossyRelay:
    """Drops the first `losses` packets of one kind. All packets here are under 128 bytes."""

    def __init__(self, target, kind, losses):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.target, self.kind, self.losses = target, kind, losses
        threading.Thread(target=self.serve, daemon=True).start()

    def close(self):
        self.listener.close()

    def serve(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                with client, socket.create_connection(("127.0.0.1", self.target)) as broker:
                    self.relay(client, broker)

    def relay(self, client, broker):
        while True:
            source = select.select([client, broker], [], [])[0][0]
            if len(head := source.recv(2, socket.MSG_WAITALL)) < 2:
                return
            packet = head + (source.recv(head[1], socket.MSG_WAITALL) if head[1] else b"")
            if source is broker and head[0] >> 4 == self.kind and self.losses:
                self.losses -= 1
            else:
                (broker if source is client else client).sendall(packet)


@pytest.fixture(scope="module")
def plain_broker(tmp_path_factory):
    with LocalBroker(tmp_path_factory.mktemp("plain") / "fleet", embedded=True) as running:
        yield running


@pytest.mark.parametrize(
    ("kind", "losses"), [(PUBACK, IN_FLIGHT), (PUBACK, 1), (SUBACK, 1), (CONNACK, 1)]
)
def test_a_link_says_that_acknowledgements_are_lost_and_recovers(
    plain_broker, tmp_path, monkeypatch, caplog, kind, losses
):
    monkeypatch.setattr("broker.protocol.link.ACKNOWLEDGE_SECONDS", 0.9)
    original, path = plain_broker.folder.credentials, tmp_path / "credentials"
    with closing(LossyRelay(plain_broker.port, kind, losses)) as relay:
        endpoint = replace(load_endpoint(original), port=relay.listener.getsockname()[1])
        save_credentials(path, endpoint, load_identity(original))
        with Link(path, "echo") as link:
            eventually(lambda: link.connection)
            for _ in range(2 * IN_FLIGHT):
                link.publish("elsewhere", b"")
            eventually(lambda: link.connection > 1, 20)
            link.publish("echo", b"through")
            assert eventually(lambda: link.receive(1), 20) == ("echo", b"through")
            eventually(lambda: link.backlog == 0)
    assert "the broker does not acknowledge" in caplog.text
