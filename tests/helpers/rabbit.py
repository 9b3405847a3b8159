"""A RabbitMQ cluster behind a balancer, on loopback, from the files that tillsign-broker writes."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil

from broker.fleet import rabbitmq
from broker.fleet.authority import create_fleet
from broker.fleet.local import free_port
from broker.protocol.brokers import Broker
from tests.helpers.relay import relaying
from tests.helpers.support import eventually

START_SECONDS = 400
_ON_LOOPBACK = "distribution.listener.interface = 127.0.0.1\n"


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _end(process):
    """The server's script does not pass a kill on to the machine that it started."""
    if process.poll() is None:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            each.kill()
    process.wait()


class Cluster(ExitStack):
    """`rabbitmq-server` must be on the PATH. Admit the tills before entering."""

    def __init__(self, root, nodes=3, name="local"):
        super().__init__()
        self.port, self.ports = free_port(), [free_port() for _ in range(nodes)]
        self.folder = create_fleet(root, name, ["127.0.0.1"], self.port, broker=Broker.RABBITMQ)
        self._home, self._nodes = root / "nodes", {}
        self._names = [f"node{number}@localhost" for number in range(nodes)]
        self._environment = os.environ | {
            "HOME": str(self._home),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
        }

    def __enter__(self):
        self._home.mkdir()
        (cookie := self._home / ".erlang.cookie").write_text(os.urandom(16).hex())
        cookie.chmod(0o400)
        (self._home / "plugins").write_text("[rabbitmq_mqtt].")
        with ExitStack() as stack:
            epmd = Path(shutil.which("rabbitmq-server")).with_name("epmd")
            stack.callback(_end, subprocess.Popen([epmd], env=self._environment))
            stack.callback(lambda: [_end(node) for node in self._nodes.values()])
            for number in range(len(self.ports)):
                self._start(number)
            for port in self.ports:
                eventually(lambda port=port: _listening(port) or self._failed(), START_SECONDS)
            for number in range(1, len(self.ports)):
                self.control("await_startup", node=number)
                self.control("stop_app", node=number)
                self.control("join_cluster", self._names[0], node=number)
                self.control("start_app", node=number)
            running = json.loads(self.control("cluster_status", "--formatter", "json"))
            assert sorted(running["running_nodes"]) == self._names, running
            stack.enter_context(relaying(self.port, self.ports))
            self.push(stack.pop_all())
        return self

    def _failed(self):
        for number, node in self._nodes.items():
            assert node.poll() is None, (self._home / f"{number}/output").read_text()[-3000:]

    def _start(self, number):
        (home := self._home / str(number)).mkdir(exist_ok=True)
        for name in ("rabbitmq.conf", "advanced.config"):
            text = (self.folder.broker / name).read_text()
            text = text.replace(str(rabbitmq.PLACE), str(self.folder.broker))
            (home / name).write_text(text.replace(f":{self.port}\n", f":{self.ports[number]}\n"))
        with (home / "rabbitmq.conf").open("a") as file:
            file.write(_ON_LOOPBACK)
        own = {
            "NODENAME": self._names[number],
            "DIST_PORT": free_port(),
            "CONFIG_FILE": home / "rabbitmq.conf",
            "ADVANCED_CONFIG_FILE": home / "advanced.config",
            "ENABLED_PLUGINS_FILE": self._home / "plugins",
            "MNESIA_BASE": home / "data",
            "LOG_BASE": home,
        }
        environment = self._environment | {f"RABBITMQ_{k}": str(v) for k, v in own.items()}
        with (home / "output").open("ab") as output:
            self._nodes[number] = subprocess.Popen(
                ["rabbitmq-server"], env=environment, stdout=output, stderr=output
            )

    def control(self, *arguments, node=-1):
        command = ["rabbitmqctl", "--quiet", "--node", self._names[node], *map(str, arguments)]
        return subprocess.check_output(command, env=self._environment, text=True)

    def kill_node(self, number):
        _end(self._nodes.pop(number))

    def log(self, number):
        return (self._home / str(number) / f"{self._names[number]}.log").read_text()
