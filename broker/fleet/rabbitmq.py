"""Configure a RabbitMQ node. Every node of a cluster takes the same files."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from cryptography import x509

from broker.fleet.folder import COORDINATOR, Folder
from broker.protocol.credentials import Endpoint, name_of
from broker.protocol.topics import Topics
from broker.support.files import write_atomically

PLACE = Path("/etc/rabbitmq/tillsign")
"""Where a node keeps its copy of the folder `broker`."""
EXCHANGE = "amq.topic"

_CONFIGURATION = """\
# Written by tillsign-broker init. definitions.json and revoked/ are rewritten; this is not.
listeners.tcp = none
mqtt.listeners.tcp = none
mqtt.listeners.ssl.default = {listener}
mqtt.vhost = {fleet}
mqtt.allow_anonymous = false
mqtt.ssl_cert_login = true
mqtt.ssl_cert_client_id_from = distinguished_name
mqtt.max_packet_size_authenticated = {packet}
ssl_cert_login_from = common_name
definitions.import_backend = local_filesystem
definitions.local.path = {place}/definitions.json
"""
# Only this file can name a revocation list. A resumed session would not be checked against it.
_ADVANCED = """\
[{{rabbit, [{{ssl_options, [
    {{cacertfile, "{place}/authority.crt"}},
    {{certfile, "{place}/broker.pem"}},
    {{keyfile, "{place}/broker.pem"}},
    {{verify, verify_peer}},
    {{fail_if_no_peer_cert, true}},
    {{crl_check, peer}},
    {{crl_cache, {{ssl_crl_hash_dir, {{internal, [{{dir, "{place}/revoked/"}}]}}}}}},
    {{reuse_sessions, false}}
]}}]}}].
"""


def write_configuration(folder: Folder, endpoint: Endpoint, address: str | None) -> None:
    listener = f"{address}:{endpoint.port}" if address else endpoint.port
    packet = endpoint.broker.limits.message_bytes + 1024
    text = _CONFIGURATION.format(
        listener=listener, fleet=endpoint.fleet, packet=packet, place=PLACE
    )
    write_atomically(folder.broker / "rabbitmq.conf", text.encode())
    write_atomically(folder.broker / "advanced.config", _ADVANCED.format(place=PLACE).encode())


def update_lists(
    folder: Folder, endpoint: Endpoint, revocations: bytes, revoked: Sequence[x509.Certificate]
) -> None:
    """An import removes nothing, so a revoked till stays listed, with no rights."""
    topics = Topics(endpoint.fleet)
    root, admitted = _key(topics.root), folder.till_names()
    rights = dict.fromkeys(map(name_of, revoked), ("^$", "^$"))
    rights[COORDINATOR] = f"^{_key(topics.from_any_till)}$", rf"^{root}(to|all)\."
    for name in admitted:
        # A subscription is checked as text. The till `a` must not reach the till `a.b` by `#`.
        read = f"^({_key(topics.to_till(name, '*'))}|{_key(topics.to_all('*'))})$"
        rights[name] = read, f"^{_key(topics.from_till(name, ''))}[^.]+$"
    users = [{"user": name, "vhost": endpoint.fleet} for name in rights]
    definitions = {
        "vhosts": [{"name": endpoint.fleet}],
        "users": [{"name": name, "password_hash": "", "tags": []} for name in rights],
        "permissions": [user | _resources(user["user"]) for user in users],
        "topic_permissions": [
            user | {"exchange": EXCHANGE, "read": read, "write": write}
            for user, (read, write) in zip(users, rights.values(), strict=True)
        ],
    }
    write_atomically(folder.broker / "definitions.json", msgspec.json.encode(definitions))
    write_atomically(folder.broker / "revoked" / f"{_issuer_hash(endpoint.root)}.r0", revocations)


def _key(topic: str) -> str:
    """A pattern for the topic's routing key."""
    return re.escape(topic.replace("/", "."))


def _resources(name: str) -> dict[str, str]:
    queue = re.escape(f"mqtt-subscription-CN={name}") + "qos[01]"
    used = f"^({queue}|{re.escape(EXCHANGE)})$"
    return {"configure": f"^{queue}$", "read": used, "write": used}


def _issuer_hash(authority: x509.Certificate) -> str:
    """The name under which Erlang looks for a revocation list, as `openssl crl -hash` gives it."""
    parts = authority.subject.public_bytes()[2:]  # without the header of their sequence
    return hashlib.sha1(parts, usedforsecurity=False).digest()[3::-1].hex()
